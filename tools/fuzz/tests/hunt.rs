//! A short hunt for wrong code: every rewrite rule, and some random kernels.

use rayon::prelude::*;
use stepwell::dialects::arith::{MaxUI, MulI, SubI};
use stepwell::ir::Source;
use stepwell::passes::simplify::{self, CORE_RULES, Rule, rules};
use stepwell::passes::{Options, Target};
use stepwell::{Compiler, OptLevel, Settings};
use stepwell_fuzz::{Case, Compile, Configuration, Coverage, Plan, check_rule};

fn check(rule: &Rule, options: &Options, is_quick: bool) -> Result<Coverage, String> {
    let units = ["sm_90", "gfx942"].map(|cpu| {
        Compiler::new(Settings::for_cpu(cpu)).unwrap().read(Source { name: "empty.ll", text: "" }, None).unwrap()
    });
    let [nvidia, amd] = units.each_ref().map(|unit| unit.backend.as_deref().map(|backend| backend as &dyn Target));
    check_rule(&units[0].module.cx, rule, options, &[None, None, nvidia, amd], is_quick)
}

fn check_every_rule(is_quick: bool) {
    let fault = |rule: &Rule| match check(rule, &Options::default(), is_quick) {
        Ok(coverage) => {
            println!("{}: {coverage:?}", rule.name);
            (coverage.instances == 0).then(|| format!("`{}` never fires", rule.name))
        }
        Err(fault) => Some(fault),
    };
    let faults: Vec<String> = CORE_RULES.par_iter().flat_map(|set| set.rules).filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_rule_agrees_with_the_interpreter() {
    check_every_rule(true);
}

#[test]
#[ignore = "takes most of a minute"]
fn every_rule_agrees_with_the_interpreter_on_all_of_8_bits() {
    check_every_rule(false);
}

rules! {
    static WRONG;
    for_one_pair_of_constants: MaxUI(MulI(x, Const(a)), Const(b)) if (a, b) == (77, 93) => MulI(x, Const(a));
    for_one_input: MulI[f](x, Const(c)) if c == -1 => SubI[f](0, x);
}

#[test]
fn a_rule_that_is_seldom_wrong_is_caught() {
    let options = Options { rules: vec![&WRONG], ..Options::default() };
    for rule in WRONG.rules {
        let fault = check(rule, &options, false).unwrap_err();
        assert!(fault.starts_with(&format!("`{}` is wrong for", rule.name)), "{fault}");
    }
}

#[test]
fn random_kernels_agree_with_the_interpreter() {
    // Of the last two, one spills an argument that is undefined on an entry of an irreducible loop, and one
    // multiplies a copied pair of scalar registers by itself.
    for (seed, cpu) in (0..100).chain([100_456, 300_676]).flat_map(|seed| [(seed, "sm_90"), (seed, "gfx942")]) {
        let mut case =
            Case::new(&Plan::new(seed), cpu).unwrap_or_else(|(_, failure)| panic!("seed {seed}: {failure:?}"));
        case.checks_allocation = cpu == "gfx942";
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
