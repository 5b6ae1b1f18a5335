//! The attributes of MLIR's functions and globals, under the keys that the LLVM importer gives them.

use stepwell_dialects::attr_text;
use stepwell_dialects::func::{self, key};
use stepwell_dialects::global::{Linkage, Visibility};
use stepwell_ir::{Attr, Attrs, Context, Loc, Result, Symbol, Type, bail};

pub fn llvm_linkage(cx: &Context, symbol: &Symbol) -> Result<Linkage> {
    Ok(match symbol.attrs.get(cx, "linkage").and_then(|linkage| attr_text(cx, linkage, "#llvm.linkage<")) {
        None => Linkage::External,
        Some("private") => Linkage::Internal,
        Some("linkonce") => Linkage::Weak,
        Some("available_externally") => Linkage::LinkOnceOdr,
        Some(name) if let Some(linkage) = Linkage::from_name(name) => linkage,
        Some(name) => bail!(symbol.loc, "`{name}` symbols are not supported"),
    })
}

/// Copies the visibility of a symbol of the `llvm` dialect.
pub fn llvm_visibility(cx: &Context, symbol: &Symbol, attrs: &mut Attrs) {
    let visibility = symbol.attrs.int(cx, "visibility_").and_then(|number| Visibility::ALL.get(number as usize));
    visibility.inspect(|visibility| visibility.write(cx, attrs));
}

/// MLIR ends the name of every calling convention in `cc`.
pub fn is_kernel_convention(cx: &Context, convention: Attr, loc: Loc) -> Result<bool> {
    let name = attr_text(cx, convention, "#llvm.cconv<").unwrap_or("");
    let known = func::is_kernel_convention(name).or_else(|| func::is_kernel_convention(name.strip_suffix("cc")?));
    known.map_or_else(|| bail!(loc, "the calling convention `{name}` is not supported"), Ok)
}

/// The attributes that the back ends read, under our keys.
pub fn function_attrs(cx: &Context, symbol: &Symbol) -> Result<Attrs> {
    let mut attrs = Attrs::default();
    for entry in &symbol.attrs.0 {
        let as_text = || cx.string_attr(cx.as_int(entry.value).unwrap_or(0).to_string());
        let (name, value) = match cx.str(entry.name) {
            "nvvm.kernel" | "rocdl.kernel" => (key::KERNEL, cx.unit_attr()),
            "CConv" if is_kernel_convention(cx, entry.value, symbol.loc)? => (key::KERNEL, cx.unit_attr()),
            "known_block_size" | "nvvm.reqntid" | "rocdl.reqd_work_group_size" => (key::BLOCK_SIZE, entry.value),
            "nvvm.maxntid" => (key::MAX_THREADS, entry.value),
            "rocdl.flat_work_group_size" | "rocdl.max_flat_work_group_size" => {
                let most = cx.as_str(entry.value).and_then(|range| range.split(',').nth(1)?.trim().parse().ok());
                (key::MAX_THREADS, cx.ints_attr(Type::I32, [most.or(cx.as_int(entry.value)).unwrap_or(1024)]))
            }
            "rocdl.waves_per_eu" => ("amdgpu-waves-per-eu", as_text()),
            name @ ("nvvm.minctasm" | "nvvm.maxnreg") => (name, as_text()),
            "nvvm.cluster_max_blocks" => ("nvvm.maxclusterrank", as_text()),
            name @ "nvvm.cluster_dim" => {
                let sizes: Vec<_> = cx.as_ints(entry.value).unwrap_or_default().iter().map(i64::to_string).collect();
                (name, cx.string_attr(sizes.join(",")))
            }
            "passthrough" => {
                for &item in cx.as_array(entry.value).unwrap_or_default() {
                    pass_through(cx, &mut attrs, item, symbol.loc)?;
                }
                continue;
            }
            "always_inline" => (key::ALWAYS_INLINE, entry.value),
            "denormal_fp_math" => (key::DENORMALS, entry.value),
            "denormal_fp_math_f32" => (key::DENORMALS_F32, entry.value),
            name @ (key::KERNEL
            | key::BLOCK_SIZE
            | key::TYPE
            | key::NO_INLINE
            | "arg_attrs"
            | "res_attrs"
            | "sym_visibility") => (name, entry.value),
            name if name.starts_with("sw.") || name.starts_with("amdgpu-") => (name, entry.value),
            name @ ("nvvm.maxclusterrank" | key::DENORMALS | key::DENORMALS_F32) => (name, entry.value),
            // These only allow what we need not do.
            "rocdl.uniform_work_group_size" | "rocdl.unsafe_fp_atomics" => continue,
            name if name.starts_with("nvvm.") || name.starts_with("rocdl.") || name == "denormal_fpenv" => {
                bail!(symbol.loc, "the function attribute `{name}` is not supported")
            }
            // MLIR has its own attribute for more and more of LLVM's keywords.
            name => {
                func::set_keyword_attribute(cx, &mut attrs, name, symbol.loc)?;
                continue;
            }
        };
        attrs.set(cx, name, value);
    }
    Ok(attrs)
}

/// One of LLVM's attributes: a word, or a key and a value.
fn pass_through(cx: &Context, attrs: &mut Attrs, item: Attr, loc: Loc) -> Result<()> {
    match (cx.as_str(item), cx.as_array(item)) {
        (Some(word), _) => func::set_keyword_attribute(cx, attrs, word, loc)?,
        (_, Some(&[name, value])) if let (Some(name), Some(value)) = (cx.as_str(name), cx.as_str(value)) => {
            func::set_string_attribute(cx, attrs, name, value)
        }
        _ => {}
    }
    Ok(())
}
