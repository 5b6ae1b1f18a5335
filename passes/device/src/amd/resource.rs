//! Buffer resources.

use crate::low;

/// The 128 bits that describe a buffer.
#[derive(Clone, Copy, Debug)]
pub struct Resource(pub u128);

impl Resource {
    /// The address of a lane's access, and how many bytes from there pass the range check.
    /// The parts are unsigned, and the scalar offset is left out of the check.
    pub fn locate(self, index: Option<u32>, offset: u64, scalar_offset: u32) -> Result<(u64, u64), String> {
        let (base, stride, records) =
            (low(self.0 as u64, 48), low((self.0 >> 48) as u64, 14), low((self.0 >> 64) as u64, 32));
        if self.0 >> 63 & 1 != 0 || self.0 >> (96 + 23) & 1 != 0 {
            return Err("swizzled buffers and buffers indexed by the lane are not simulated".into());
        }
        let available = match index.filter(|_| stride != 0) {
            Some(index) if u64::from(index) < records => u64::MAX,
            Some(_) => 0,
            None => records.saturating_sub(offset),
        };
        Ok((base + u64::from(scalar_offset) + u64::from(index.unwrap_or(0)) * stride + offset, available))
    }
}
