use stepwell_dialect_amdgpu::Reg;
use stepwell_ir::{Body, Op, Result};
pub(crate) fn parse_registers(_: &str) -> Option<(Reg, usize)> {
    None
}
pub(crate) fn assemble(
    _: &crate::Processor,
    _: &mut Body,
    _: &mut crate::machine::Maker,
    _: Op,
    _: &mut Vec<Op>,
) -> Result<()> {
    Ok(())
}
