//! Links `stepwell-llc` at a fixed address. Relocating the tables of ops would take a fifth of a small kernel's run.

fn main() {
    let target = ["OS", "ENV"].map(|part| std::env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default());
    let is_static = std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if target == ["linux", "gnu"] && !is_static {
        println!("cargo::rustc-link-arg-bin=stepwell-llc=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
