//! What a kernel needs of the machine, in words.

use stepwell::Kernel;

/// One line. PTX has no registers, spills or occupancy yet, so those are left out there.
pub fn resources(kernel: &Kernel) -> String {
    let counts = [
        (Some(kernel.shared_bytes), "bytes of shared memory"),
        (Some(kernel.private_bytes), "bytes of private memory"),
        (kernel.vector_registers, "vector registers"),
        (kernel.scalar_registers, "scalar registers"),
        (kernel.vector_spills, "vector spills"),
        (kernel.scalar_spills, "scalar spills"),
        (kernel.occupancy, "waves on a SIMD"),
    ];
    let known: Vec<String> = counts.iter().filter_map(|(count, what)| Some(format!("{} {what}", (*count)?))).collect();
    format!("{}: {}", kernel.name, known.join(", "))
}
