//! The matrix instructions. Products are summed in double precision and rounded once.

use super::{Element, WIDTH};
use crate::{Format, low};

/// The shape and the types of an MFMA or SMFMAC instruction.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    /// The rows, which are as many as the columns.
    size: usize,
    depth: usize,
    blocks: usize,
    /// The types of A, B and the accumulator.
    types: [Element; 3],
    /// A and B are `f32` cut to ten bits of fraction.
    is_reduced: bool,
}

/// The fields that make lanes share their operands.
#[derive(Clone, Copy, Default, Debug)]
#[allow(missing_docs)]
pub struct Broadcast {
    pub cbsz: usize,
    pub abid: usize,
    pub blgp: usize,
}

type Registers = [[u32; WIDTH]];

fn element(registers: &Registers, ty: Element, lane: usize, index: usize) -> u64 {
    let (register, shift) = (index * ty.bits as usize / 32, index * ty.bits as usize % 32);
    let word = |register: usize| registers.get(register).map_or(0, |row| u64::from(row[lane]));
    low((word(register) | word(register + 1) << 32) >> shift, ty.bits)
}

impl Matrix {
    /// Reads a name such as `f32_32x32x8_f16`, or an intrinsic's `f32.32x32x8f16`, whose A has `words` registers.
    pub fn named(name: &str, words: usize, is_sparse: bool) -> Option<Self> {
        let (accumulator, rest) = name.split_once(['_', '.'])?;
        let mut sizes = rest.splitn(3, 'x');
        let (size, _, rest): (usize, _, _) = (sizes.next()?.parse().ok()?, sizes.next()?, sizes.next()?);
        let (depth, types) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        let mut inputs = types.split(['_', '.']).filter_map(|word| Element::named(word.trim_start_matches('x')));
        let (a, depth) = (inputs.next()?, depth.parse::<usize>().ok()?);
        let elements = (WIDTH * words * 32 / a.bits as usize) << usize::from(is_sparse);
        let blocks = elements
            .checked_div(size * depth)
            .filter(|blocks| [4, 16, 32].contains(&size) && (1..=WIDTH / size).contains(blocks))?;
        let types = [a, inputs.next().unwrap_or(a), Element::named(accumulator)?];
        Some(Self { size, depth, blocks, types, is_reduced: name.ends_with("xf32") })
    }

    /// The lane and the index of the accumulator's element in a block, a row and a column.
    fn place(&self, block: usize, row: usize, column: usize) -> (usize, usize) {
        let (size, run) = (self.size, if self.types[2].bits == 64 { 1 } else { 4 });
        if (size, run) == (4, 1) {
            return (column + 4 * block + 16 * row, 0);
        }
        let blocks_across = WIDTH.div_ceil(size * size / run);
        let runs_across = WIDTH / blocks_across / size;
        let lane = column + size * (row / run % runs_across + runs_across * (block % blocks_across));
        (lane, row % run + run * (row / (run * runs_across) + size / (run * runs_across) * (block / blocks_across)))
    }

    /// Adds `a * b` to the accumulator. `indices` says where a sparse A's elements lie.
    pub fn multiply(
        &self,
        a: &Registers,
        b: &Registers,
        accumulator: &mut Registers,
        indices: Option<&[u32; WIDTH]>,
        broadcast: Broadcast,
    ) {
        let (Self { size, depth, blocks, types: [a_type, b_type, sum_type], .. }, Broadcast { cbsz, abid, blgp }) =
            (*self, broadcast);
        let per_lane = (depth * size * blocks / WIDTH).max(1);
        let number =
            |ty: Element, bits: u64| ty.format.map_or_else(|| ty.number(bits) as f64, |format| format.value(bits));
        let input = |registers, ty, lane, index| {
            number(ty, element(registers, ty, lane, index) & if self.is_reduced { !0x1fff } else { !0 })
        };
        // In double precision, the pattern for B negates operands instead.
        let (pattern, negated) = if sum_type.format == Some(Format::F64) { (0, blgp) } else { (blgp, 0) };
        let [product_sign, sum_sign] =
            [negated ^ negated >> 1, negated >> 2].map(|bit| if bit & 1 == 0 { 1.0 } else { -1.0 });
        let dense_a = |lane: usize, index: usize| {
            let Some(indices) = indices else { return input(a, a_type, lane, index) };
            let positions =
                indices[lane].unbounded_shr((if cbsz == 0 { abid % (32 / per_lane) * per_lane } else { 0 }) as u32);
            let kept = [0, 1]
                .map(|slot| index / 4 * 2 + slot)
                .into_iter()
                .filter(|kept| positions as usize >> (2 * kept) & 3 == index % 4);
            kept.map(|kept| input(a, a_type, lane, kept)).sum()
        };
        for block in 0..blocks {
            let lane = |at: usize, block: usize| at / depth + size * (block + blocks * (at % depth / per_lane));
            let a_block = if indices.is_some() || cbsz == 0 { block } else { (block >> cbsz << cbsz | abid) % blocks };
            let b_lane = |lane: usize| {
                [lane, lane % 32, lane % 32 + 32, (lane + 16) % WIDTH]
                    .get(pattern)
                    .copied()
                    .unwrap_or(lane % 16 + pattern % 4 * 16)
            };
            let rows: Vec<f64> =
                (0..size * depth).map(|at| product_sign * dense_a(lane(at, a_block), at % per_lane)).collect();
            let columns: Vec<f64> =
                (0..size * depth).map(|at| input(b, b_type, b_lane(lane(at, block)), at % per_lane)).collect();
            for (row, column) in (0..size).flat_map(|row| (0..size).map(move |column| (row, column))) {
                let (lane, index) = self.place(block, row, column);
                let terms = rows[row * depth..][..depth].iter().zip(&columns[column * depth..]);
                let sum = terms
                    .fold(sum_sign * number(sum_type, element(accumulator, sum_type, lane, index)), |sum, (a, b)| {
                        a * b + sum
                    });
                let (bits, words) = (
                    sum_type.format.map_or(sum as i64 as u64, |format| format.nearest(sum)),
                    sum_type.bits as usize / 32,
                );
                for (word, register) in accumulator.iter_mut().skip(index * words).take(words).enumerate() {
                    register[lane] = (bits >> (32 * word)) as u32;
                }
            }
        }
    }
}
