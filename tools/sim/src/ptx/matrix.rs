//! The tensor-core instructions. Products are summed in double precision and rounded once.

use stepwell_device::{Fault, Memory, Space, from_bytes, low, to_bytes};

use super::access::Address;
use super::decode::{Decoded, Decoder, Operand, StateSpace, Type, effect};
use super::warp::{Lanes, Row, Source, WIDTH};

/// Part of a matrix, spread over the registers of a warp in tiles of 8 rows. Four lanes share a row of a tile.
struct Fragment {
    registers: Vec<Source>,
    ty: Type,
    rows: usize,
    columns: usize,
    /// The adjacent elements of a tile's row that one lane holds.
    run: usize,
}

fn number(ty: Type, bits: u64) -> f64 {
    ty.format.map_or_else(|| ty.number(ty.extend(bits)) as f64, |format| ty.float(format, low(bits, ty.bits)))
}

impl Fragment {
    fn new(
        decoder: &Decoder<'_>,
        index: usize,
        ty: Type,
        [rows, columns]: [usize; 2],
        is_accumulator: bool,
    ) -> Result<Self, String> {
        let registers = decoder.vector(index, Type { bits: ty.bits.max(32), is_signed: false, ..ty })?;
        let per_register = (32 / ty.bits as usize).max(1);
        let run = if is_accumulator { 2 } else { per_register };
        if registers.len() * per_register * WIDTH != rows * columns
            || columns % (4 * run) != 0
            || ty.is_pair
            || ty.bits < 8
        {
            return Err(format!("operand {index} does not fit the shape"));
        }
        Ok(Self { registers, ty, rows, columns, run })
    }

    /// The lane, the register and the shift of each element, in row-major order.
    fn places(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let (bits, register_bits) = (self.ty.bits as usize, self.ty.bits.max(32) as usize);
        (0..self.rows).flat_map(move |row| {
            (0..self.columns).map(move |column| {
                let tile = column / (4 * self.run) * (self.rows / 8) + row / 8;
                let bit = (tile * self.run + column % self.run) * bits;
                (row % 8 * 4 + column / self.run % 4, bit / register_bits, bit % register_bits)
            })
        })
    }

    fn read(&self, lanes: &Lanes<'_>) -> Vec<f64> {
        let rows: Vec<Row> = self.registers.iter().map(|register| lanes.read(register)).collect();
        self.places().map(|(lane, register, shift)| number(self.ty, rows[register][lane] >> shift)).collect()
    }

    /// Writes `a * b + c` to `results`, which are laid out as this fragment is. `b` is transposed.
    fn write_product(&self, lanes: &mut Lanes<'_>, results: &[usize], [a, b, c]: [&[f64]; 3], saturates: bool) {
        let depth = a.len() / self.rows;
        results.iter().for_each(|&register| lanes.registers[register] = [0; WIDTH]);
        for (index, (lane, register, shift)) in self.places().enumerate() {
            let (row, column) =
                (&a[index / self.columns * depth..][..depth], &b[index % self.columns * depth..][..depth]);
            let sum = row.iter().zip(column).fold(c[index], |sum, (a, b)| a * b + sum);
            let integer = if saturates { self.ty.saturate(sum as i128) } else { sum as i64 as u64 };
            lanes.registers[results[register]][lane] |=
                low(self.ty.format.map_or(integer, |format| format.nearest(sum)), self.ty.bits) << shift;
        }
    }
}

/// An instruction that every lane of the warp must execute.
fn whole_warp(run: impl Fn(&mut Lanes<'_>) -> Result<(), Fault> + 'static) -> Decoded {
    effect(move |lanes| {
        if lanes.mask.count_ones() as usize == WIDTH {
            run(lanes)
        } else {
            Err("only some threads of the warp execute it".into())
        }
    })
}

fn shape(decoder: &mut Decoder<'_>) -> Result<[usize; 3], String> {
    let sizes = |word: &str| {
        let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    };
    let is_tiled = |&[m, n, k]: &[usize; 3]| {
        [m, n].iter().all(|size| (8..=256).contains(size) && size % 8 == 0) && (4..=256).contains(&k)
    };
    decoder.take_by(sizes).filter(is_tiled).ok_or_else(|| "the shape is missing or unknown".into())
}

fn multiply(decoder: &mut Decoder<'_>) -> Decoded {
    let ([d, a, b, c], [m, n, k], saturates) = (decoder.types()?, shape(decoder)?, decoder.take("satfinite"));
    // This shape's layout is its own.
    if decoder.modifiers != ["row", "col"] || (k == 4 && a.bits == 16) {
        return Decoder::unknown();
    }
    decoder.modifiers.clear();
    let (d, results) = (Fragment::new(decoder, 0, d, [m, n], true)?, decoder.registers(0)?);
    let inputs = [
        Fragment::new(decoder, 1, a, [m, k], false)?,
        Fragment::new(decoder, 2, b, [n, k], false)?,
        Fragment::new(decoder, 3, c, [m, n], true)?,
    ];
    whole_warp(move |lanes| {
        let [a, b, c] = inputs.each_ref().map(|input| input.read(lanes));
        d.write_product(lanes, &results, [&a, &b, &c], saturates);
        Ok(())
    })
}

/// An operand of `wgmma` in shared memory.
struct Described {
    descriptor: Source,
    ty: Type,
    /// Elements that are adjacent in memory differ in M or N rather than in K.
    is_transposed: bool,
}

impl Described {
    /// The elements of `rows`, each with `depth` columns.
    fn read(&self, lanes: &mut Lanes<'_>, rows: std::ops::Range<usize>, depth: usize) -> Result<Vec<f64>, String> {
        let (descriptor, size) = (lanes.read(&self.descriptor)[0] as usize, self.ty.bytes());
        let [start, leading, stride] = [0, 16, 32].map(|shift| (descriptor >> shift & 0x3fff) << 4);
        // Memory is in tiles of eight lines of this many bytes, whose 16-byte chunks are permuted.
        let line = [16, 128, 64, 32][descriptor >> 62];
        let mut elements = Vec::with_capacity(rows.len() * depth);
        for (row, column) in rows.flat_map(|row| (0..depth).map(move |column| (row, column))) {
            let (along, across) = if self.is_transposed { (row * size, column) } else { (column * size, row) };
            let (along_step, across_step) =
                if self.is_transposed && line == 16 { (stride, leading) } else { (leading, stride) };
            let address =
                start + along / line * along_step + along % line + across / 8 * across_step + across % 8 * line;
            let phase = (address >> 7).wrapping_sub(descriptor >> 49 & 7) % (line / 16);
            elements.push(number(
                self.ty,
                from_bytes(lanes.memory.read(Space::Shared, 0, (address ^ phase << 4) as u64, size)?),
            ));
        }
        Ok(elements)
    }
}

/// `wgmma.mma_async`. Each warp computes its 16 rows at once.
fn multiply_async(decoder: &mut Decoder<'_>) -> Decoded {
    let ([d, a, b], [_, n, k], saturates) = (decoder.types()?, shape(decoder)?, decoder.take("satfinite"));
    let (d, results) = (Fragment::new(decoder, 0, d, [16, n], true)?, decoder.registers(0)?);
    let in_registers = matches!(decoder.operand(1)?, Operand::List(_))
        .then(|| Fragment::new(decoder, 1, a, [16, k], false))
        .transpose()?;
    let is_set = |index, value: i64| decoder.immediate(index) == Ok(value as u64);
    let described = |index, ty, is_transposed| {
        Ok::<_, String>(Described { descriptor: decoder.operand(index)?.source(Type::U64)?, ty, is_transposed })
    };
    let in_memory = in_registers.is_none().then(|| described(1, a, is_set(6, 1))).transpose()?;
    let b = described(2, b, is_set(6 + usize::from(in_memory.is_some()), 1))?;
    let (accumulates, sign) =
        (decoder.operand(3)?.source(Type::PRED)?, if is_set(4, -1) == is_set(5, -1) { 1.0 } else { -1.0 });
    whole_warp(move |lanes| {
        let first_row = lanes.first_thread / WIDTH % 4 * 16;
        let mut a = in_registers.as_ref().map_or_else(Vec::new, |a| a.read(lanes));
        if let Some(in_memory) = &in_memory {
            a = in_memory.read(lanes, first_row..first_row + 16, k)?;
        }
        a.iter_mut().for_each(|element| *element *= sign);
        let (b, c) =
            (b.read(lanes, 0..n, k)?, if lanes.ballot(&accumulates) != 0 { d.read(lanes) } else { vec![0.0; 16 * n] });
        d.write_product(lanes, &results, [&a, &b, &c], saturates);
        Ok(())
    })
}

/// The 8 by 8 matrix of 16-bit elements in a register, transposed.
fn transpose(matrix: Row) -> Row {
    let element = |row: usize, column: usize| low(matrix[row * 4 + column / 2] >> (column % 2 * 16), 16);
    std::array::from_fn(|lane| element(lane % 4 * 2, lane / 4) | element(lane % 4 * 2 + 1, lane / 4) << 16)
}

/// `ldmatrix` and `stmatrix`. Each lane gives the address of one row of one matrix.
fn transfer(decoder: &mut Decoder<'_>, is_transposed: bool) -> Decoded {
    let (stores, space) = (decoder.name == "stmatrix", decoder.take_by(StateSpace::named));
    let (address, sources) =
        (Address::decode(decoder, usize::from(!stores), space)?, decoder.vector(usize::from(stores), Type::U32)?);
    let results = if stores { Vec::new() } else { decoder.registers(0)? };
    if !decoder.take(&format!("x{}", sources.len())) || sources.len() > 4 {
        return Err("the vector has the wrong length".into());
    }
    let orient = move |matrix| if is_transposed { transpose(matrix) } else { matrix };
    whole_warp(move |lanes| {
        let addresses = address.read(lanes);
        for (index, source) in sources.iter().enumerate() {
            let mut matrix = orient(lanes.read(source));
            for (lane, words) in (index * 8..).zip(matrix.chunks_mut(4)) {
                let (memory, thread) = (&mut *lanes.memory, lanes.first_thread + lane);
                let moved = Memory::check_aligned(addresses[lane], 16).and_then(|()| {
                    if stores {
                        memory
                            .write(address.space, thread, addresses[lane], 16)?
                            .chunks_mut(4)
                            .zip(words)
                            .for_each(|(bytes, word)| to_bytes(*word, bytes));
                    } else {
                        memory
                            .read(address.space, thread, addresses[lane], 16)?
                            .chunks(4)
                            .zip(words)
                            .for_each(|(bytes, word)| *word = from_bytes(bytes));
                    }
                    Ok(())
                });
                moved.map_err(|cause| Fault::in_lane(lane, cause))?;
            }
            results.get(index).into_iter().for_each(|&result| lanes.registers[result] = orient(matrix));
        }
        Ok(())
    })
}

pub fn decode(decoder: &mut Decoder<'_>) -> Decoded {
    decoder.ignore(&["sync", "aligned"]);
    let name = decoder.name;
    match name {
        "mma" => multiply(decoder),
        "wgmma" if decoder.take("mma_async") => multiply_async(decoder),
        "wgmma" if decoder.one_of(&["fence", "commit_group", "wait_group"]).is_some() => whole_warp(|_| Ok(())),
        "wgmma" => Decoder::unknown(),
        _ if !decoder.take("m8n8") => Decoder::unknown(),
        "movmatrix" if decoder.take("trans") => {
            let (result, [source]) = (decoder.operand(0)?.register()?, decoder.sources([Type::U32])?);
            whole_warp(move |lanes| {
                lanes.registers[result] = transpose(lanes.read(&source));
                Ok(())
            })
        }
        "movmatrix" => Decoder::unknown(),
        _ => {
            let is_transposed = decoder.take("trans");
            transfer(decoder, is_transposed)
        }
    }
}
