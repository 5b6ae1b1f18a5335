//! Changes whole words and lines. That often leaves text valid, which libFuzzer's own changes seldom do.

use fastrand::Rng;

const NUMBERS: &str = "0 1 -1 2 3 7 33 64 65 255 2047 4096 65536 2147483647 2147483648 -2147483648 4294967295 4294967296 \
    9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616";
/// Types that can stand for each other, in LLVM IR, MLIR and PTX.
const TYPES: [&str; 4] = [
    "i1 i3 i8 i16 i24 i32 i33 i64 i65 i128 i4096 index",
    "half bfloat float double ptr i32 i64",
    "f16 bf16 f32 f64",
    "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 pred",
];

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_%@^".contains(letter)
}

fn change_line(text: &str, rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let from = rng.choice(0..lines.len())?;
    let line = if rng.u8(..3) == 0 { lines[from] } else { lines.remove(from) };
    let to = rng.usize(from.saturating_sub(8)..=lines.len().min(from + 8));
    lines.insert(to, if rng.u8(..3) == 0 { "" } else { line });
    Some(lines.concat())
}

fn change_word(text: &str, rng: &mut Rng) -> Option<String> {
    let mut parts: Vec<&str> = text.split_inclusive(|letter| !is_in_word(letter)).collect();
    let word = |part| str::trim_end_matches(part, |letter| !is_in_word(letter));
    let words: Vec<usize> = (0..parts.len()).filter(|&index| !word(parts[index]).is_empty()).collect();
    let at = *rng.choice(&words)?;
    let old = word(parts[at]);
    let class = |word: &str| word.bytes().next().map(|first| if first.is_ascii_alphabetic() { b'a' } else { first });
    let is_number = old.bytes().all(|byte| byte.is_ascii_digit());
    let list =
        if is_number { Some(NUMBERS) } else { TYPES.into_iter().find(|list| list.split(' ').any(|ty| ty == old)) };
    let alike: Vec<&str> = match list {
        Some(list) => list.split_whitespace().collect(),
        None => words.iter().map(|&index| word(parts[index])).filter(|other| class(other) == class(old)).collect(),
    };
    let (new, everywhere) = (rng.choice(alike)?, list.is_some() && rng.bool());
    let mut changed = String::new();
    for (index, part) in parts.drain(..).enumerate() {
        let is_changed = index == at || everywhere && word(part) == old;
        changed.extend(if is_changed { [new, &part[old.len()..]] } else { [part, ""] });
    }
    Some(changed)
}

/// A custom mutator for libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let changed = str::from_utf8(&data[..size]).ok().and_then(|text| match rng.u8(..8) {
        0..=2 => None,
        3 => change_line(text, rng),
        _ => change_word(text, rng),
    });
    match changed {
        Some(text) if text.len() <= max_size.min(data.len()) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}
