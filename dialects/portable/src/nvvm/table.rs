//! The NVVM intrinsics that are one PTX instruction each.
//!
//! In a name, `(a|b|)` is a choice; each is put into the instruction at `%1`, `%2` and so on, and a
//! choice written `f>f32` is put in as `f32`. `%s` is the state space of the first pointer. `$0` is the first result,
//! and the operands follow the results. `%?3a|b?` is `a` if operand 3, counted from 0, is the constant true, or else `b`.
//!
//! A signature gives the results, `=` and the operands: `p` for `i1`, `h`, `r` and `l` for 16, 32 and 64 bits, `t` for a
//! float or a pair as the name says, `a` for an address and `s` for one that may be of shared memory. The constants are `n`
//! for a small number, `z` for the size 128, and `m` for a number of registers.
//!
//! After the first processor, `+76` asks for a newer PTX version than that processor gets by default. A test gives every
//! name that a row spells to ptxas, so a row must not spell more than there is.

use super::Effects::{self, *};

/// Which of the processors from a row's first on have its instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Variants {
    /// Each of them.
    All,
    /// Those whose names end in `a` or `f`.
    Specific,
    /// `sm_90a`, and no later one.
    Only90a,
}

/// A family of intrinsics.
#[derive(Debug)]
pub struct Row {
    /// The names, without `llvm.nvvm.`.
    pub name: &'static str,
    /// The register classes of the results and the operands.
    pub signature: &'static str,
    /// What the instruction does besides giving its results.
    pub effects: Effects,
    /// The first processor that has it, such as 80.
    pub sm: u16,
    /// Ten times the first PTX version that has it, or 0 if every default will do.
    pub version: u16,
    /// Which of the processors from `sm` on have it.
    pub variants: Variants,
    /// The instruction.
    pub ptx: &'static str,
}

macro_rules! rows {
    ($($name:literal $signature:literal $effects:ident $sm:literal $(+$version:literal)? $($variants:ident)? $ptx:literal;)*) => {
        /// Every row. The first that fits a name counts.
        pub static ROWS: &[Row] = &[$(Row {
            name: $name,
            signature: $signature,
            effects: $effects,
            sm: $sm,
            version: 0 $(+ $version)?,
            variants: [$(Variants::$variants,)? Variants::All][0],
            ptx: $ptx,
        }),*];
    };
}

rows! {
    "read.ptx.sreg.(clock64|globaltimer)" "l=" Stateful 75 "mov.u64 $0, %%%1";
    "read.ptx.sreg.(clock|globaltimer.lo>globaltimer_lo|warpid|smid|pm0|pm1|pm2|pm3)" "r=" Stateful 75 "mov.u32 $0, %%%1";
    "read.ptx.sreg.(gridid|nwarpid|nsmid|total_smem_size|dynamic_smem_size)" "r=" Pure 75 "mov.u32 $0, %%%1";
    "read.ptx.sreg.(tid|ntid|ctaid|nctaid).w" "r=" Pure 75 "mov.u32 $0, %%%1.w";
    "read.ptx.sreg.lanemask.(eq|le|lt|ge|gt)" "r=" Pure 75 "mov.u32 $0, %%lanemask_%1";
    "read.ptx.sreg.envreg(1|2|)(0|1|2|3|4|5|6|7|8|9)" "r=" Pure 75 "mov.b32 $0, %%envreg%1%2";
    "read.ptx.sreg.envreg(30|31)" "r=" Pure 75 "mov.b32 $0, %%envreg%1";
    "read.ptx.sreg.(clusterid|nclusterid|cluster.ctaid>cluster_ctaid|cluster.nctaid>cluster_nctaid).(x|y|z|w)" "r=" Pure 90 "mov.u32 $0, %%%1.%2";
    "read.ptx.sreg.cluster.(ctarank|nctarank)" "r=" Pure 90 "mov.u32 $0, %%cluster_%1";
    "is_explicit_cluster" "p=" Pure 90 "mov.pred $0, %%is_explicit_cluster";

    "(add|mul|div).(rn|rz|rm|rp)(.ftz|).f" "r=rr" Pure 75 "%1.%2%3.f32 $0, $1, $2";
    "(add|mul|div).(rn|rz|rm|rp).d" "l=ll" Pure 75 "%1.%2.f64 $0, $1, $2";
    "div.(approx|full)(.ftz|)(.f|)" "r=rr" Pure 75 "div.%1%2.f32 $0, $1, $2";
    "fma.(rn|rz|rm|rp)(.ftz|)(.sat|).f" "r=rrr" Pure 75 "fma.%1%2%3.f32 $0, $1, $2, $3";
    "fma.(rn|rz|rm|rp).d" "l=lll" Pure 75 "fma.%1.f64 $0, $1, $2, $3";
    "fma.rn(.ftz|)(.sat|).(f16x2|f16)" "t=ttt" Pure 75 "fma.rn%1%2.%3 $0, $1, $2, $3";
    "fma.rn(.ftz|).relu.(f16x2|f16)" "t=ttt" Pure 80 "fma.rn%1.relu.%2 $0, $1, $2, $3";
    "fma.rn(.relu|).(bf16x2|bf16)" "t=ttt" Pure 80 "fma.rn%1.%2 $0, $1, $2, $3";
    "(rcp|sqrt).(rn|rz|rm|rp|approx)(.ftz|).f" "r=r" Pure 75 "%1.%2%3.f32 $0, $1";
    "(rcp|sqrt).(rn|rz|rm|rp).d" "l=l" Pure 75 "%1.%2.f64 $0, $1";
    "(rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx).d" "l=l" Pure 75 "%1.f64 $0, $1";
    "sqrt.f" "r=r" Pure 75 "sqrt.rn.f32 $0, $1";
    "(rsqrt|ex2|lg2|sin|cos).approx(.ftz|).(f32|f)" "r=r" Pure 75 "%1.approx%2.f32 $0, $1";
    "ex2.approx.(f16x2|v2f16>f16x2|f16)" "t=t" Pure 75 "ex2.approx.%1 $0, $1";
    "ex2.approx.ftz.(v2bf16>bf16x2|bf16)" "t=t" Pure 90 "ex2.approx.ftz.%1 $0, $1";
    "f(min|max)(.ftz|).f" "r=rr" Pure 75 "%1%2.f32 $0, $1, $2";
    "f(min|max).d" "l=ll" Pure 75 "%1.f64 $0, $1, $2";
    "f(min|max)(.ftz|)(.nan>.NaN|).(f16x2|f16|f>f32)" "t=tt" Pure 80 "%1%2%3.%4 $0, $1, $2";
    "f(min|max)(.nan>.NaN|).(bf16x2|bf16)" "t=tt" Pure 80 "%1%2.%3 $0, $1, $2";
    "f(min|max)(.ftz|)(.nan>.NaN|).xorsign.abs.(f16x2|f16|f>f32)" "t=tt" Pure 86 "%1%2%3.xorsign.abs.%4 $0, $1, $2";
    "f(min|max)(.nan>.NaN|).xorsign.abs.(bf16x2|bf16)" "t=tt" Pure 86 "%1%2.xorsign.abs.%3 $0, $1, $2";
    "fabs.ftz.(f32|f16|v2f16>f16x2|f>f32)" "t=t" Pure 75 "abs.ftz.%1 $0, $1";
    "fabs.(f>f32|d>f64)" "t=t" Pure 75 "abs.%1 $0, $1";
    "(abs|neg).(bf16x2|bf16)" "t=t" Pure 80 "%1.%2 $0, $1";
    "(floor>rmi|ceil>rpi|trunc>rzi|round>rni|saturate>sat).(f>f32|d>f64)" "t=t" Pure 75 "cvt.%1.%2.%2 $0, $1";
    "(floor>rmi.ftz|ceil>rpi.ftz|trunc>rzi.ftz|round>rni.ftz|saturate>ftz.sat).ftz.f" "r=r" Pure 75 "cvt.%1.f32.f32 $0, $1";

    "f2(i>s32|ui>u32).(rn|rz|rm|rp)(.ftz|)" "r=r" Pure 75 "cvt.%2i%3.%1.f32 $0, $1";
    "f2(ll>s64|ull>u64).(rn|rz|rm|rp)(.ftz|)" "l=r" Pure 75 "cvt.%2i%3.%1.f32 $0, $1";
    "d2(i>s32|ui>u32).(rn|rz|rm|rp)" "r=l" Pure 75 "cvt.%2i.%1.f64 $0, $1";
    "d2(ll>s64|ull>u64).(rn|rz|rm|rp)" "l=l" Pure 75 "cvt.%2i.%1.f64 $0, $1";
    "(i>s32|ui>u32)2(f>f32|d>f64).(rn|rz|rm|rp)" "t=r" Pure 75 "cvt.%3.%2.%1 $0, $1";
    "(ll>s64|ull>u64)2(f>f32|d>f64).(rn|rz|rm|rp)" "t=l" Pure 75 "cvt.%3.%2.%1 $0, $1";
    "d2f.(rn|rz|rm|rp)(.ftz|)" "r=l" Pure 75 "cvt.%1%2.f32.f64 $0, $1";
    "d2i.(lo>$0, _|hi>_, $0)" "r=l" Pure 75 "mov.b64 {%1}, $1";
    "lohi.i2d" "l=rr" Pure 75 "mov.b64 $0, {$1, $2}";
    "f2h.rn(.ftz|)" "h=r" Pure 75 "cvt.rn%1.f16.f32 $0, $1";
    "f2(bf16|f16).(rn|rz)(.relu|)" "h=r" Pure 80 "cvt.%2%3.%1.f32 $0, $1";
    "ff2(bf16x2|f16x2).(rn|rz)(.relu|)" "r=rr" Pure 80 "cvt.%2%3.%1.f32 $0, $1, $2";
    "f2tf32.rna" "r=r" Pure 80 "cvt.rna.tf32.f32 $0, $1";
    "f2tf32.rna.satfinite" "r=r" Pure 80 +81 "cvt.rna.satfinite.tf32.f32 $0, $1";
    "f2tf32.(rn|rz)(.relu|)" "r=r" Pure 90 "cvt.%1%2.tf32.f32 $0, $1";
    "ff.to.(e4m3x2|e5m2x2).rn(.relu|)" "h=rr" Pure 89 "cvt.rn.satfinite%2.%1.f32 $0, $1, $2";
    "f16x2.to.(e4m3x2|e5m2x2).rn(.relu|)" "h=r" Pure 89 "cvt.rn.satfinite%2.%1.f16x2 $0, $1";
    "(e4m3x2|e5m2x2).to.f16x2.rn(.relu|)" "r=h" Pure 89 "cvt.rn%2.f16x2.%1 $0, $1";

    "mulhi.(s>s16|us>u16)" "h=hh" Pure 75 "mul.hi.%1 $0, $1, $2";
    "mulhi.(i>s32|ui>u32)" "r=rr" Pure 75 "mul.hi.%1 $0, $1, $2";
    "mulhi.(ll>s64|ull>u64)" "l=ll" Pure 75 "mul.hi.%1 $0, $1, $2";
    "mul24.(i>s32|ui>u32)" "r=rr" Pure 75 "mul24.lo.%1 $0, $1, $2";
    "sad.(i>s32|ui>u32)" "r=rrr" Pure 75 "sad.%1 $0, $1, $2, $3";
    "idp4a.(s|u).(s|u)" "r=rrr" Pure 75 "dp4a.%132.%232 $0, $1, $2, $3";
    "prmt(.f4e|.b4e|)" "r=rrr" Pure 75 "prmt.b32%1 $0, $1, $2, $3";
    "prmt(.rc8|.ecl|.ecr|.rc16)" "r=rr" Pure 75 "prmt.b32%1 $0, $1, 0, $2";
    "idp2a.(s|u).(s|u)" "r=rrnr" Pure 75 "dp2a.%?2hi|lo?.%132.%232 $0, $1, $2, $4";
    "flo.(s|u).i(32|64)" "r=tn" Pure 75 "bfind%?1.shiftamt?.%1%2 $0, $1";
    "fns"  "r=rrr" Pure 75 "fns.b32 $0, $1, $2, $3";
    "bmsk.(wrap|clamp)" "r=rr" Pure 75 +76 "bmsk.%1.b32 $0, $1, $2";
    "(s|z>u)ext.(wrap|clamp)" "r=rr" Pure 75 +76 "szext.%2.%132 $0, $1, $2";
    "fsh(l|r).clamp.i32" "r=rrr" Pure 75 "shf.%1.clamp.b32 $0, $2, $1, $3";
    "rotate.b32" "r=rr" Pure 75 "shf.l.wrap.b32 $0, $1, $1, $2";
    "isspacep.(global|shared|const|local)" "p=a" Pure 75 "isspacep.%1 $0, $1";
    "isspacep.shared.cluster" "p=a" Pure 90 "isspacep.shared::cluster $0, $1";
    "mapa(.shared.cluster>.shared::cluster|)" "a=ar" Pure 90 "mapa%1.u%a $0, $1, $2";
    "getctarank(.shared.cluster>.shared::cluster|)" "r=a" Pure 90 "getctarank%1.u%a $0, $1";

    "activemask" "r=" Warp 75 "activemask.b32 $0";
    "shfl.sync.(up|down|bfly|idx).(i32p|f32p)" "rp=rrrr" Warp 75 "shfl.sync.%1.b32 $0|$1, $3, $4, $5, $2";
    "vote.uni.sync" "p=rp" Warp 75 "vote.sync.uni.pred $0, $2, $1";
    "match.any.sync.i32" "r=rr" Warp 75 "match.any.sync.b32 $0, $2, $1";
    "match.any.sync.i64" "r=rl" Warp 75 "match.any.sync.b64 $0, $2, $1";
    "match.all.sync.i32p" "rp=rr" Warp 75 "match.all.sync.b32 $0|$1, $3, $2";
    "match.all.sync.i64p" "rp=rl" Warp 75 "match.all.sync.b64 $0|$1, $3, $2";
    "redux.sync.(add>add.s|min>min.s|max>max.s|umin>min.u|umax>max.u|and>and.b|or>or.b|xor>xor.b)" "r=rr" Warp 80 "redux.sync.%132 $0, $1, $2";
    "elect.sync" "rp=r" Warp 90 "elect.sync $0|$1, $2";

    "barrier0" "=" Any 75 "bar.sync 0";
    "(bar.sync|barrier.n)" "=r" Any 75 "bar.sync $0";
    "barrier0.popc" "r=r" Any 75 "{ .reg .pred holds; setp.ne.u32 holds, $1, 0; bar.red.popc.u32 $0, 0, holds; }";
    "barrier0.(and|or)" "r=r" Any 75 "{ .reg .pred holds; setp.ne.u32 holds, $1, 0; bar.red.%1.pred holds, 0, holds; selp.u32 $0, 1, 0, holds; }";
    "barrier.(sync|cta.sync.all)" "=r" Any 75 "barrier.sync $0";
    "barrier.sync.cnt" "=rr" Any 75 "barrier.sync $0, $1";
    "barrier.cta.(sync|arrive)(.aligned|).count" "=rr" Any 75 "barrier.%1%2 $0, $1";
    "barrier.cta.red.popc(.aligned|).all" "r=rp" Any 75 "barrier.red.popc%1.u32 $0, $1, $2";
    "barrier.cta.red.(and|or)(.aligned|).all" "p=rp" Any 75 "barrier.red.%1%2.pred $0, $1, $2";
    "bar.warp.sync" "=r" Any 75 "bar.warp.sync $0";
    "barrier.cluster.(arrive.relaxed|arrive|wait)(.aligned|)" "=" Any 90 "barrier.cluster.%1%2";
    "membar.cta" "=" Any 75 "membar.cta";
    "membar.(gl|sys)" "=" Fence 75 "membar.%1";
    "fence.sc.cluster" "=" Any 90 "fence.sc.cluster";
    "fence.proxy.(alias|async.global|async.shared_cta>async.shared::cta|async.shared_cluster>async.shared::cluster|async)" "=" Fence 90 "fence.proxy.%1";
    "fence.proxy.tensormap_generic.release.(cta|cluster|gpu|sys)" "=" Fence 90 +83 "fence.proxy.tensormap::generic.release.%1";
    "fence.proxy.tensormap_generic.acquire.(cta|cluster|gpu|sys)" "=az" Fence 90 +83 "fence.proxy.tensormap::generic.acquire.%1 [$0], $1";
    "griddepcontrol.(launch.dependents>launch_dependents|wait)" "=" Fence 90 "griddepcontrol.%1";
    "setmaxnreg.(inc|dec).sync.aligned.u32" "=m" Any 90 Specific "setmaxnreg.%1.sync.aligned.u32 $0";
    "nanosleep" "=r" Any 75 "nanosleep.u32 $0";
    "pm.event.mask" "=n" Stateful 75 "pmevent.mask $0";
    "exit" "=" Any 75 "exit";

    "ld(g>global.nc|u>global).global.(i|f|p).(i32|f32)" "r=an" Reads 75 "ld.%1.b32 $0, [$1]";
    "ld(g>global.nc|u>global).global.(i|f|p).(i64|f64|p0|p1)" "l=an" Reads 75 "ld.%1.b64 $0, [$1]";
    "atomic.load.add.(f32|f64)" "t=at" Any 75 "atom%s.add.%1 $0, [$1], $2";
    "atomic.load.(inc|dec).32" "r=ar" Any 75 "atom%s.%1.u32 $0, [$1], $2";
    "atomic.add.gen.f.(cta|sys).(f32|f64)" "t=at" Any 75 "atom.%1%s.add.%2 $0, [$1], $2";
    "atomic.(add>add.u|min>min.s|max>max.s|and>and.b|or>or.b|xor>xor.b|exch>exch.b).gen.i.(cta|sys).i(32|64)" "t=at" Any 75 "atom.%2%s.%1%3 $0, [$1], $2";
    "atomic.(inc|dec).gen.i.(cta|sys).i32" "r=ar" Any 75 "atom.%2%s.%1.u32 $0, [$1], $2";
    "atomic.cas.gen.i.(cta|sys).i(16|32|64)" "t=att" Any 75 "atom.%1%s.cas.b%2 $0, [$1], $2, $3";
    "prefetch(.global|.local|).(L1|L2)" "=a" Stateful 75 "prefetch%1.%2 [$0]";
    "prefetch.global.L2.evict.(last|normal)" "=a" Stateful 80 +74 "prefetch.global.L2::evict_%1 [$0]";
    "prefetchu.L1" "=a" Stateful 75 "prefetchu.L1 [$0]";
    "applypriority(.global|).L2.evict.normal" "=az" Any 80 +74 "applypriority%1.L2::evict_normal [$0], $1";
    "discard(.global|).L2" "=az" Any 80 +74 "discard%1.L2 [$0], $1";

    "cp.async.ca.shared.global.(4|8|16)" "=aa" Any 80 "cp.async.ca.shared.global [$0], [$1], %1";
    "cp.async.cg.shared.global.16" "=aa" Any 80 "cp.async.cg.shared.global [$0], [$1], 16";
    "cp.async.ca.shared.global.(4|8|16).s" "=aar" Any 80 "cp.async.ca.shared.global [$0], [$1], %1, $2";
    "cp.async.cg.shared.global.16.s" "=aar" Any 80 "cp.async.cg.shared.global [$0], [$1], 16, $2";
    "cp.async.(commit.group>commit_group|wait.all>wait_all)" "=" Any 80 "cp.async.%1";
    "cp.async.wait.group" "=n" Any 80 "cp.async.wait_group $0";
    "cp.async.mbarrier.arrive(.noinc|)(.shared|)" "=a" Any 80 "cp.async.mbarrier.arrive%1%2.b64 [$0]";
    "cp.async.bulk.global.to.shared.cluster" "=aaarhlnn" Any 90 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes%?6.multicast::cluster?%?7.L2::cache_hint? [$0], [$2], $3, [$1]%?6, $4?%?7, $5?";
    "cp.async.bulk.shared.cta.to.global" "=aarln" Any 90 "cp.async.bulk.global.shared::cta.bulk_group%?4.L2::cache_hint? [$0], [$1], $2%?4, $3?";
    "cp.async.bulk.shared.cta.to.cluster" "=aaar" Any 90 "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [$0], [$2], $3, [$1]";
    "cp.async.bulk.prefetch.L2" "=arln" Any 90 "cp.async.bulk.prefetch.L2.global%?3.L2::cache_hint? [$0], $1%?3, $2?";
    "cp.async.bulk.commit.group" "=" Any 90 "cp.async.bulk.commit_group";
    "cp.async.bulk.wait.group(.read|)" "=n" Any 90 "cp.async.bulk.wait_group%1 $0";
    "mbarrier.init(.shared|)" "=ar" Any 80 "mbarrier.init%1.b64 [$0], $1";
    "mbarrier.inval(.shared|)" "=a" Any 80 "mbarrier.inval%1.b64 [$0]";
    "mbarrier.arrive(.drop>_drop|)(.shared|)" "l=a" Any 80 "mbarrier.arrive%1%2.b64 $0, [$1]";
    "mbarrier.arrive(.drop>_drop|).noComplete(.shared|)" "l=ar" Any 80 "mbarrier.arrive%1.noComplete%2.b64 $0, [$1], $2";
    "mbarrier.test.wait(.shared|)" "p=al" Any 80 "mbarrier.test_wait%1.b64 $0, [$1], $2";
    "mbarrier.pending.count" "r=l" Pure 80 "mbarrier.pending_count.b64 $0, $1";

    "ldmatrix.sync.aligned.m8n8.x1(.trans|).b16" "r=s" Any 75 "ldmatrix.sync.aligned.m8n8.x1%1%s.b16 {$0}, [$1]";
    "ldmatrix.sync.aligned.m8n8.x2(.trans|).b16" "rr=s" Any 75 "ldmatrix.sync.aligned.m8n8.x2%1%s.b16 {$0, $1}, [$2]";
    "ldmatrix.sync.aligned.m8n8.x4(.trans|).b16" "rrrr=s" Any 75 "ldmatrix.sync.aligned.m8n8.x4%1%s.b16 {$0, $1, $2, $3}, [$4]";
    "stmatrix.sync.aligned.m8n8.x1(.trans|).b16" "=sr" Any 90 "stmatrix.sync.aligned.m8n8.x1%1%s.b16 [$0], {$1}";
    "stmatrix.sync.aligned.m8n8.x2(.trans|).b16" "=srr" Any 90 "stmatrix.sync.aligned.m8n8.x2%1%s.b16 [$0], {$1, $2}";
    "stmatrix.sync.aligned.m8n8.x4(.trans|).b16" "=srrrr" Any 90 "stmatrix.sync.aligned.m8n8.x4%1%s.b16 [$0], {$1, $2, $3, $4}";
    "mma.m16n8k8.row.col.f32.f32" "rrrr=rrrrrrr" Warp 75 "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {$0, $1, $2, $3}, {$4, $5}, {$6}, {$7, $8, $9, $10}";
    "mma.m16n8k16.row.col.f16.f16" "rr=rrrrrrrr" Warp 80 "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {$0, $1}, {$2, $3, $4, $5}, {$6, $7}, {$8, $9}";
    "mma.(m16n8k16.row.col.f32.f32>m16n8k16.row.col.f32.f16.f16.f32|m16n8k16.row.col.bf16>m16n8k16.row.col.f32.bf16.bf16.f32|m16n8k8.row.col.tf32>m16n8k8.row.col.f32.tf32.tf32.f32|m16n8k32.row.col.s8>m16n8k32.row.col.s32.s8.s8.s32|m16n8k32.row.col.u8>m16n8k32.row.col.s32.u8.u8.s32)"
    "rrrr=rrrrrrrrrr" Warp 80 "mma.sync.aligned.%1 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13}";
    "wgmma.(fence|commit_group).sync.aligned" "=" Any 90 Only90a "wgmma.%1.sync.aligned";
    "wgmma.wait_group.sync.aligned" "=n" Any 90 Only90a "wgmma.wait_group.sync.aligned $0";
}

/// What the choices of a pattern stand for.
pub type Captures = Vec<&'static str>;

/// The row of an intrinsic, given its name without `llvm.nvvm.`. The types that LLVM adds to a name are ignored.
pub fn find(name: &str) -> Option<(&'static Row, Captures)> {
    let mut captures = Captures::new();
    let may_match = |row: &&Row| row.name.bytes().zip(name.bytes()).next().is_some_and(|(a, b)| a == b || a == b'(');
    ROWS.iter().filter(may_match).find(|row| matches(row.name, name, &mut captures)).map(|row| (row, captures))
}

/// The width that `t` stands for in a signature.
pub fn typed_bits(captures: &[&str]) -> Option<u32> {
    captures.iter().rev().find_map(|&capture| match capture {
        "f16" | "bf16" | "16" => Some(16),
        "f32" | "f16x2" | "bf16x2" | "32" => Some(32),
        "f64" | "64" => Some(64),
        _ => None,
    })
}

fn matches(pattern: &'static str, name: &str, captures: &mut Captures) -> bool {
    let same = pattern.bytes().zip(name.bytes()).take_while(|&(a, b)| a == b && a != b'(').count();
    if !matches!(pattern.as_bytes().get(same), None | Some(b'(')) {
        return false;
    }
    let (pattern, name) = (&pattern[same..], &name[same..]);
    let Some((choices, pattern)) = pattern.strip_prefix('(').and_then(|rest| rest.split_once([')'])) else {
        return name.is_empty()
            || name.strip_prefix('.').is_some_and(|types| types.split('.').all(crate::intrinsic::is_type_suffix));
    };
    choices.split(['|']).any(|choice| {
        let (written, meant) = choice.split_once(['>']).unwrap_or((choice, choice));
        name.strip_prefix(written).is_some_and(|name| {
            captures.push(meant);
            matches(pattern, name, captures) || captures.pop().is_none()
        })
    })
}
