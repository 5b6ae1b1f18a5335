use crate::{run, survives_damage};

const CODE_OBJECT: &[u8] = include_bytes!("gfx942.hsaco");

#[test]
fn each_case_gives_its_value_or_its_error() {
    let comments = include_str!("gfx942.s")
        .lines()
        .filter_map(|line| line.strip_prefix("case ; ").or(line.strip_prefix("first: ; ")));
    for (selector, comment) in (0..).zip(comments) {
        match (run(CODE_OBJECT, 128, selector), comment.strip_prefix("fails: ")) {
            (Err(error), Some(wanted)) => assert!(error.contains(wanted), "{error}\nlacks {wanted}"),
            (outcome, _) => assert_eq!(outcome.map(|(out, _)| format!("gives {:#x}", out[5])).as_deref(), Ok(comment)),
        }
    }
}

#[test]
fn a_matrix_instruction_costs_more_cycles_than_a_move() {
    let [plain, matrix] = [0, 5].map(|selector| run(CODE_OBJECT, 128, selector).unwrap().1);
    assert_eq!((plain.instructions, matrix.instructions), (2 * 14, 2 * 19));
    assert!(matrix.cycles > plain.cycles);
}

#[test]
fn a_block_that_is_too_large_is_refused() {
    assert_eq!(run(CODE_OBJECT, 129, 0).unwrap_err(), "`test` takes at most 128 threads in a block");
}

#[test]
fn a_damaged_code_object_causes_no_panic() {
    survives_damage(CODE_OBJECT, 7);
}

#[test]
fn an_untaken_branch_may_point_before_the_code() {
    // Each `v_mov_b32 v1, v0` becomes `s_cbranch_execz -32768`.
    let [copy, branch] = [0x7e02_0300, 0xbf88_8000].map(u32::to_le_bytes);
    let patched: Vec<_> =
        CODE_OBJECT.as_chunks().0.iter().flat_map(|&word| if word == copy { branch } else { word }).collect();
    let (out, stats) = run(&patched, 128, 0).unwrap();
    assert!(out[5] != 5 && stats.instructions == run(CODE_OBJECT, 128, 0).unwrap().1.instructions);
}
