use melior::ir::Module;
use melior::pass::{PassManager, transform};
use stepwell::dialects::Constants;
use stepwell::passes::simplify::CANONICALIZE;
use stepwell::{Compiler, Settings, Unit};
use stepwell_melior::{Error, compile, context, export, import};

const KERNEL: &str = r#"gpu.module @kernels {
  gpu.func @root(%x: memref<64xf32>) kernel {
    %i = gpu.thread_id x
    %v = memref.load %x[%i] : memref<64xf32>
    %r = math.sqrt %v : f32 loc("model.py":4:9)
    memref.store %r, %x[%i] : memref<64xf32>
    gpu.return
  }
}"#;

#[test]
fn a_module_compiles_and_errors_name_its_locations() {
    let context = context();
    for cpu in ["sm_90", "gfx942"] {
        let compiler = Compiler::new(Settings::for_cpu(cpu)).unwrap();
        assert_eq!(compile(&compiler, &Module::parse(&context, KERNEL).unwrap()).unwrap().kernels[0].name, "root");
        let refused = compile(&compiler, &Module::parse(&context, &KERNEL.replace("sqrt", "cbrt")).unwrap());
        let Err(Error::Stepwell(error)) = refused else { panic!("there is no cube root") };
        assert_eq!(error.to_string(), "model.py:4:9: error: `math.cbrt` is not supported in a kernel");
    }
}

#[test]
fn a_module_comes_back_the_same() {
    let (context, compiler) = (context(), Compiler::new(Settings::default()).unwrap());
    let module = Module::parse(&context, KERNEL).unwrap();
    let back = export(&context, &import(&compiler, &module).unwrap().module).unwrap();
    assert_eq!(back.as_operation().to_string(), module.as_operation().to_string());
}

/// The constant that each function returns, if it does.
fn constants(unit: &Unit) -> Vec<Option<u64>> {
    let bodies = unit.module.definitions().map(|id| unit.module.body(id));
    bodies.map(|body| body.const_bits(body.operand(body.terminator(body.entry()), 0))).collect()
}

/// Folds each op on each two values, here and in MLIR. The ops call them `%a` and `%b`.
fn compare_folds(ty: &str, values: &[&str], ops: impl IntoIterator<Item = (String, &'static str)>) {
    let mut cases = Vec::new();
    for (op, result) in ops {
        for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            let (index, result) = (cases.len(), if result.is_empty() { ty } else { result });
            cases.push(format!(
                "func.func @f{index}() -> {result} {{ %a = arith.constant {a} : {ty}  %b = arith.constant {b} : {ty}  %r = {op}  return %r : {result} }}"
            ));
        }
    }
    let (context, compiler) = (context(), Compiler::new(Settings::default()).unwrap());
    let mut module = Module::parse(&context, &cases.join("\n")).unwrap();
    let mut ours = import(&compiler, &module).unwrap();
    compiler.pass_manager(None, None).run(&mut ours.module, &[CANONICALIZE.into()]).unwrap();
    let manager = PassManager::new(&context);
    manager.add_pass(transform::create_canonicalizer());
    manager.run(&mut module).unwrap();

    let is_nan = |bits: u64| ty == "f32" && f32::from_bits(bits as u32).is_nan();
    let mut compared = 0;
    for (case, pair) in
        cases.iter().zip(constants(&ours).into_iter().zip(constants(&import(&compiler, &module).unwrap())))
    {
        let (Some(ours), Some(theirs)) = pair else { continue };
        assert!(ours == theirs || is_nan(ours) && is_nan(theirs), "{ours:#x}, but MLIR has {theirs:#x}: {case}");
        compared += 1;
    }
    assert!(compared > cases.len() * 2 / 3, "only {compared} of {} cases were folded by both", cases.len());
}

#[test]
fn integer_folds_agree_with_mlir() {
    for (ty, least, most) in [
        ("i8", "-128", "127"),
        ("i33", "-4294967296", "4294967295"),
        ("i64", "-9223372036854775808", "9223372036854775807"),
    ] {
        let binary = "addi subi muli divsi divui remsi remui andi ori xori shli shrsi shrui minsi maxsi minui maxui";
        let binary = binary.split(' ').map(|op| (format!("arith.{op} %a, %b : {ty}"), ""));
        let compares = "eq ne slt sle sgt sge ult ule ugt uge"
            .split(' ')
            .map(|test| (format!("arith.cmpi {test}, %a, %b : {ty}"), "i1"));
        let unary = "absi ctlz cttz ctpop".split(' ').map(|op| (format!("math.{op} %a : {ty}"), ""));
        let casts = [("trunci", "i5"), ("sitofp", "f32"), ("uitofp", "f64")]
            .map(|(op, to)| (format!("arith.{op} %a : {ty} to {to}"), to));
        compare_folds(
            ty,
            &["0", "1", "-1", "2", "7", "-6", least, most],
            binary.chain(compares).chain(unary).chain(casts),
        );
    }
}

#[test]
fn float_folds_agree_with_mlir() {
    let binary = "addf subf mulf divf minimumf maximumf".split(' ').map(|op| (format!("arith.{op} %a, %b : f32"), ""));
    let tests = "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno";
    let compares = tests.split(' ').map(|test| (format!("arith.cmpf {test}, %a, %b : f32"), "i1"));
    let unary = "arith.negf math.absf math.floor math.ceil math.trunc math.round math.roundeven"
        .split(' ')
        .map(|op| (format!("{op} %a : f32"), ""));
    let casts = [("fptosi", "i32"), ("fptoui", "i16"), ("bitcast", "i32")]
        .map(|(op, to)| (format!("arith.{op} %a : f32 to {to}"), to));
    let values = ["0.0", "-0.0", "1.0", "-2.5", "0.1", "0x00000001", "0x7F7FFFFF", "0xFF800000", "0x7FC00000"];
    compare_folds("f32", &values, binary.chain(compares).chain(unary).chain(casts));
}
