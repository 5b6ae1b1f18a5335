//! A short hunt for wrong code: every rewrite rule, and some random kernels.

use stepwell::ir::{Context, Source};
use stepwell::passes::Target;
use stepwell::passes::simplify::CORE_RULES;
use stepwell::{Compiler, OptLevel, Settings};
use stepwell_fuzz::{Case, Compile, Configuration, Plan, check_rule};

fn check_every_rule(instances: usize) {
    let units = ["sm_90", "gfx942"].map(|cpu| {
        let compiler = Compiler::new(Settings { cpu: Some(cpu.into()), ..Settings::default() }).unwrap();
        compiler.read(Source { name: "empty.ll", text: "" }, None).unwrap()
    });
    let [nvidia, amd] = units.each_ref().map(|unit| unit.backend.as_deref().map(|backend| backend as &dyn Target));
    let cx: &Context = &units[0].module.cx;
    let mut faults = Vec::new();
    for rule in CORE_RULES.iter().flat_map(|set| set.rules) {
        match check_rule(cx, rule, &[None, None, nvidia, amd], instances) {
            Ok(0) => faults.push(format!("`{}` never fires", rule.name)),
            Ok(_) => {}
            Err(fault) => faults.push(fault),
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_rule_agrees_with_the_interpreter() {
    check_every_rule(2);
}

#[test]
#[ignore = "takes a minute"]
fn every_rule_agrees_with_the_interpreter_on_many_instances() {
    check_every_rule(60);
}

#[test]
fn random_kernels_agree_with_the_interpreter() {
    // Of the last two, one spills an argument that is undefined on an entry of an irreducible loop, and one
    // multiplies a copied pair of scalar registers by itself.
    for (seed, cpu) in (0..100).chain([100_456, 300_676]).flat_map(|seed| [(seed, "sm_90"), (seed, "gfx942")]) {
        let case = Case::new(&Plan::new(seed), cpu).unwrap_or_else(|(_, failure)| panic!("seed {seed}: {failure:?}"));
        for level in [OptLevel::None, OptLevel::Full] {
            let configuration = Configuration { cpu, compile: Compile::Ours(level) };
            assert_eq!(
                case.check(configuration),
                Ok(()),
                "{configuration}; shrink it with `stepwell-fuzz --seed {seed} --count 1`"
            );
        }
    }
}
