//! The error of each math function in ulp, against the host's doubles. `--nocapture` prints the worst.

use stepwell::build::*;
use stepwell::ir::{FloatKind, Opcode};
use stepwell::{Compiler, Settings};

use crate::{CPUS, run};

const EDGES: [f32; 20] = [
    0.0,
    1e-45,
    1e-40,
    f32::MIN_POSITIVE,
    0.5,
    0.6,
    1.0,
    2.0,
    3.0,
    87.3,
    88.72,
    88.73,
    103.9,
    126.5,
    128.0,
    65536.0,
    16777215.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

/// Pairs of operands: each two edges, then any bits, moderate numbers, numbers near 1, and numbers near quarter turns.
fn operands(count: usize) -> Vec<[f32; 2]> {
    let signed = || EDGES.into_iter().flat_map(|edge| [edge, -edge]);
    let mut state = 1u64;
    let mut bits = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 32) as u32
    };
    let random = (0..).map(move |index: u32| {
        let (any, [a, b]) = (f32::from_bits(bits()), [bits(), bits()].map(|bits| bits as i32 as f32 / 2f32.powi(31)));
        let x = match index % 6 {
            0 => any,
            1 => a * 110.0,
            2 => a * 4.0,
            3 => 1.0 + a * 0.45,
            4 => 1.0 + a.powi(9),
            _ => (f64::from((a.powi(3) * 1e5).round()) * std::f64::consts::FRAC_PI_2) as f32,
        };
        // The exponent spreads powers over the whole range.
        let y = b * 150.0 / x.abs().log2();
        [x, if x < 0.0 { y.round() } else { y }]
    });
    signed().flat_map(|x| signed().map(move |y| [x, y])).chain(random).take(count).collect()
}

fn error_in_ulp(kind: FloatKind, got: f64, exact: f64) -> f64 {
    let nearest = kind.value(kind.nearest(exact));
    if got.to_bits() == nearest.to_bits() && !nearest.is_normal() || got.is_nan() && exact.is_nan() {
        return 0.0;
    }
    if got.is_nan() || exact.is_nan() || exact.is_infinite() || exact == 0.0 {
        return f64::INFINITY;
    }
    let highest = if kind == FloatKind::F16 { 15.0 } else { 127.0 };
    let beyond = f64::exp2(highest + 1.0);
    let exponent = exact.abs().log2().floor().clamp(1.0 - highest, highest);
    (got.clamp(-beyond, beyond) - exact.clamp(-beyond, beyond)).abs()
        / (exponent - f64::from(kind.fraction_bits())).exp2()
}

fn measure(opcode: Opcode, bound: f64, exact: fn(f64, f64) -> f64) {
    let count = if std::env::var_os("STEPWELL_CUDA").is_some() { 1 << 21 } else { 1 << 14 };
    for (cpu, kind) in
        CPUS.into_iter().flat_map(|cpu| [FloatKind::F32, FloatKind::F16, FloatKind::BF16].map(|kind| (cpu, kind)))
    {
        let (compiler, ty) = (Compiler::new(Settings::for_cpu(cpu)).unwrap(), Type::float(kind));
        let (mut program, info) = (Program::new(&compiler), compiler.registry().info(opcode));
        program.kernel("apply", None, &[BUFFER; 2], |b, arrays| {
            let index = b.global_id(Axis::X);
            let places = [0, 1].map(|array| b.element(Type::I32, arrays[array], index));
            let mut values = places.map(|place| b.load(ty, place, Default::default()));
            if opcode == math::FPowI {
                let bound = b.float(ty, 1000.0);
                let bounded = b.apply(math::AbsF, &values[1..]);
                let bounded = b.apply(arith::MinNumF, &[bounded, bound]);
                values[1] = b.convert(arith::FPToSI, bounded, Type::I32);
            }
            let result = b.apply(opcode, &values[..info.operands.len()]);
            b.store(result, places[0], Default::default());
        });
        let count = if kind == FloatKind::F32 && (cpu == CPUS[0] || count < 1 << 20) { count } else { 1 << 12 };
        let pairs: Vec<_> = operands(count).into_iter().map(|pair| pair.map(|x| kind.nearest(x.into()))).collect();
        let arrays = [0, 1].map(|side| pairs.iter().map(|pair| pair[side] as u32).collect());
        let [results, _] = run(&compiler.compile_program(program).unwrap(), count as u32 / 256, [256, 1, 1], arrays);
        let errors = pairs.iter().zip(results).map(|(pair, result)| {
            let ([x, y], got) = (pair.map(|bits| kind.value(bits)), kind.value(result.into()));
            (error_in_ulp(kind, got, exact(x, y)), x, y, got)
        });
        let (worst, x, y, got) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let report = format!("{} {ty:?} on {cpu}: {worst:.2} ulp at ({x:e}, {y:e}), which gives {got:e}", info.name);
        println!("{report}");
        assert!(worst <= if kind == FloatKind::F32 { bound } else { 1.5 }, "{report}");
    }
}

macro_rules! bounds {
    ($($name:ident: $opcode:ident within $bound:literal of $exact:expr;)*) => {$(
        #[test]
        fn $name() {
            measure(math::$opcode, $bound, $exact);
        }
    )*};
}

bounds! {
    exp: Exp within 3.0 of |x, _| x.exp();
    exp2: Exp2 within 3.0 of |x, _| x.exp2();
    log: Log within 3.0 of |x, _| x.ln();
    log2: Log2 within 3.0 of |x, _| x.log2();
    log10: Log10 within 3.0 of |x, _| x.log10();
    sin: Sin within 4.0 of |x, _| x.sin();
    cos: Cos within 4.0 of |x, _| x.cos();
    tanh: Tanh within 5.0 of |x, _| x.tanh();
    erf: Erf within 16.0 of |x, _| libm::erf(x);
    pow: PowF within 16.0 of f64::powf;
    powi: FPowI within 16.0 of |x, y| x.powf(y.abs().min(1000.0).trunc());
    rsqrt: Rsqrt within 2.0 of |x, _| 1.0 / x.sqrt();
}

/// Each product is a tie between two `bf16`s that the addend decides, or is out of a float's range.
#[test]
fn fma_of_bf16_rounds_once() {
    let power = |exponent: i32| 2f64.powi(exponent);
    let (step, tiny) = (power(-7), power(-100));
    let cases = [
        ([1.0 + step, 1.5, -tiny], 1.5 + step),
        ([1.0 + step, 1.5, 0.0], 1.5 + 2.0 * step),
        ([1.0 + 3.0 * step, 1.5, tiny], 1.5 + 5.0 * step),
        ([1.0 + 3.0 * step, -1.5, -tiny], -1.5 - 5.0 * step),
        ([1.0 + 3.0 * step, 1.5, 0.0], 1.5 + 4.0 * step),
        ([tiny, -tiny, 1.0], 1.0),
        ([tiny, -tiny, 0.0], -0.0),
        ([power(127), 2.0, -power(127)], power(127)),
        ([power(127), power(127), 1.0], f64::INFINITY),
        ([f64::INFINITY, -1.0, 1.0], f64::NEG_INFINITY),
    ];
    for cpu in ["sm_75", "sm_90", "gfx942"] {
        let compiler = Compiler::new(Settings::for_cpu(cpu)).unwrap();
        let mut program = Program::new(&compiler);
        program.kernel("fuse", None, &[BUFFER; 3], |b, arrays| {
            let index = b.global_id(Axis::X);
            let places = [0, 1, 2].map(|array| b.element(Type::I32, arrays[array], index));
            let values = places.map(|place| b.load(Type::BF16, place, Default::default()));
            let result = b.apply(math::Fma, &values);
            b.store(result, places[0], Default::default());
        });
        let bits = |number: f64| FloatKind::BF16.nearest(number) as u32;
        let arrays = [0, 1, 2].map(|side| cases.iter().map(|case| bits(case.0[side])).collect());
        let [results, ..] = run(&compiler.compile_program(program).unwrap(), 1, [cases.len() as u32, 1, 1], arrays);
        assert_eq!(results, cases.map(|case| bits(case.1)), "{cpu}");
    }
}
