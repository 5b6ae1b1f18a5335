//! Ops of MLIR input, each against what Rust computes.

use stepwell::{Compiler, OptLevel, Settings, Source};

use crate::{CPUS, run};

const THREADS: i32 = 100;

fn input(thread: i32) -> i32 {
    thread * 37 % 101 - 50
}

/// Runs code that defines an `i32` `%r`, given the thread `%t`, the array `%in` and its element `%x`.
/// `expected` gets the thread and the size of a warp, and gives `None` where any result will do.
fn check_with(symbols: &str, code: &str, expected: impl Fn(i32, i32) -> Option<i32>) {
    let text = format!(
        "gpu.module @m {{ {symbols}
           gpu.func @k(%in: memref<100xi32>, %out: memref<100xi32>) kernel {{
             %tx = gpu.thread_id x  %ty = gpu.thread_id y  %width = gpu.block_dim x
             %row = index.mul %ty, %width  %t = index.add %row, %tx
             %x = memref.load %in[%t] : memref<100xi32>
             %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c10 = arith.constant 10 : index
             %one = arith.constant 1 : i32  %seven = arith.constant 7 : i32
             {code}
             memref.store %r, %out[%t] : memref<100xi32>
             gpu.return
           }} }}"
    );
    for ((cpu, warp), level) in
        CPUS.into_iter().zip([32, 64]).flat_map(|cpu| [(cpu, OptLevel::Full), (cpu, OptLevel::None)])
    {
        let mut settings = Settings::for_cpu(cpu);
        settings.options.opt_level = level;
        let output = Compiler::new(settings)
            .unwrap()
            .compile(Source { name: "k.mlir", text: &text })
            .unwrap_or_else(|error| panic!("{error}"));
        let [_, results] = run(&output, 1, [20, 5, 1], [(0..THREADS).map(|t| input(t) as u32).collect(), vec![0; 100]]);
        for (thread, result) in (0..).zip(results) {
            assert_eq!(
                result as i32,
                expected(thread, warp).unwrap_or(result as i32),
                "thread {thread} on {cpu}, {level:?}:\n{code}"
            );
        }
    }
}

fn check(code: &str, expected: impl Fn(i32) -> i32) {
    check_with("", code, |thread, _| Some(expected(input(thread))));
}

#[test]
fn rounded_and_extended_arithmetic() {
    check("%r = arith.floordivsi %x, %seven : i32", |x| x.div_euclid(7));
    check("%r = arith.ceildivsi %x, %seven : i32", |x| -(-x).div_euclid(7));
    check("%d = arith.constant -7 : i32 %r = arith.ceildivsi %x, %d : i32", |x| -x.div_euclid(7));
    check("%r = arith.ceildivui %x, %seven : i32", |x| (x as u32).div_ceil(7) as i32);
    check("%low, %r = arith.mului_extended %x, %x : i32", |x| ((u64::from(x as u32).pow(2)) >> 32) as i32);
    check("%s, %c = arith.addui_extended %x, %seven : i32, i1 %r = arith.extui %c : i1 to i32", |x| {
        (-7..0).contains(&x).into()
    });
    check("%r = math.ipowi %x, %seven : i32", |x| x.wrapping_pow(7));
}

#[test]
fn directed_rounding() {
    // Between 2048 and 4096, halves are even numbers.
    for (mode, round) in
        [("downward", (|n| n & !1) as fn(i32) -> i32), ("upward", |n| (n + 1) & !1), ("toward_zero", |n| n / 2 * 2)]
    {
        let code = format!(
            "%base = arith.constant -3000 : i32  %n = arith.addi %x, %base : i32  %f = arith.sitofp %n : i32 to f32
             %h = arith.truncf %f {mode} : f32 to f16  %r = arith.fptosi %h : f16 to i32"
        );
        check(&code, |x| round(x - 3000));
    }
}

#[test]
fn structured_control_flow() {
    check(
        "%r = scf.for unsigned %i = %one to %seven step %one iter_args(%a = %x) -> i32 : i32 {
           %s = scf.execute_region -> i32 { cf.br ^next  ^next: %b = arith.addi %a, %i : i32  scf.yield %b : i32 }
           scf.yield %s : i32 }",
        |x| x + 21,
    );
    check(
        "%i = index.casts %x : i32 to index
         %r = scf.index_switch %i -> i32 case -3 { scf.yield %one : i32 } case 9 { scf.yield %seven : i32 } default { scf.yield %x : i32 }",
        |x| [(-3, 1), (9, 7)].iter().find(|case| case.0 == x).map_or(x, |case| case.1),
    );
}

#[test]
fn views_of_memrefs() {
    let code = "%square = memref.expand_shape %in [[0, 1]] output_shape [10, 10] : memref<100xi32> into memref<10x10xi32>
        %j = index.remu %t, %c10
        %column = memref.subview %square[1, %j] [4, 1] [2, 1] : memref<10x10xi32> to memref<4xi32, strided<[20], offset: ?>>
        %any = memref.cast %column : memref<4xi32, strided<[20], offset: ?>> to memref<?xi32, strided<[?], offset: ?>>
        %r = func.call @last(%any) : (memref<?xi32, strided<[?], offset: ?>>) -> i32";
    let last = "func.func private @last(%m: memref<?xi32, strided<[?], offset: ?>>) -> i32 {
        %c0 = index.constant 0  %c1 = index.constant 1
        %n = memref.dim %m, %c0 : memref<?xi32, strided<[?], offset: ?>>  %i = index.sub %n, %c1
        %v = memref.load %m[%i] : memref<?xi32, strided<[?], offset: ?>>  return %v : i32 }";
    check_with(last, code, |thread, _| Some(input(70 + thread % 10)));

    let code = "%bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>  %c16 = arith.constant 16 : index
        %tile = memref.view %bytes[%c16][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<5x20xi32, #gpu.address_space<workgroup>>
        memref.store %x, %tile[%ty, %tx] : memref<5x20xi32, #gpu.address_space<workgroup>>
        gpu.barrier
        %flat = memref.collapse_shape %tile [[0, 1]] : memref<5x20xi32, #gpu.address_space<workgroup>> into memref<100xi32, #gpu.address_space<workgroup>>
        %other = index.xor %t, %c1
        %r = memref.load %flat[%other] : memref<100xi32, #gpu.address_space<workgroup>>";
    check_with("", code, |thread, _| Some(input(thread ^ 1)));

    let code = "%own = memref.alloca() : memref<100xi32>  memref.copy %in, %own : memref<100xi32> to memref<100xi32>
        %old = memref.atomic_rmw muli %seven, %out[%t] : (i32, memref<100xi32>) -> i32
        %v = memref.load %own[%t] : memref<100xi32>  %r = arith.addi %v, %old : i32";
    check(code, |x| x);
}

#[test]
fn vectors_and_masks() {
    let code = "%end = index.constant 100  %left = index.sub %end, %t
        %mask = vector.create_mask %left : vector<4xi1>  %fill = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
        %v = vector.maskedload %in[%t], %mask, %fill : memref<100xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
        %tail = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : vector<4xi32> to vector<2xi32>
        %w = vector.insert_strided_slice %tail, %v {offsets = [0], strides = [1]} : vector<2xi32> into vector<4xi32>
        %lane = index.and %t, %c1  %start = vector.extract %v[%lane] : i32 from vector<4xi32>
        %r = vector.reduction <add>, %w, %start : vector<4xi32> into i32";
    check_with("", code, |thread, _| {
        let lane = |lane: i32| if thread + lane < THREADS { input(thread + lane) } else { lane + 1 };
        Some([thread & 1, 1, 2, 2, 3].map(lane).iter().sum())
    });
}

#[test]
fn reductions_and_shuffles() {
    check_with("", "%r = gpu.all_reduce add %x {} : (i32) -> i32", |_, _| Some((0..THREADS).map(input).sum()));
    check_with("", "%r = gpu.all_reduce minui %x uniform {} : (i32) -> i32", |_, _| {
        (0..THREADS).map(input).filter(|&x| x >= 0).min()
    });
    check_with("", "%r = gpu.subgroup_reduce maxsi %x cluster(size = 4) : (i32) -> i32", |thread, _| {
        (0..4).map(|lane| input(thread & !3 | lane)).max()
    });
    check_with(
        "",
        "%w = gpu.subgroup_id : index  %n = gpu.num_subgroups : index  %s = index.mul %n, %c10  %i = index.add %s, %w  %r = index.casts %i : index to i32",
        |thread, warp| Some((THREADS + warp - 1) / warp * 10 + thread / warp),
    );
    let code = "%lanes = gpu.subgroup_size : index  %all = index.casts %lanes : index to i32  %wide = arith.extsi %x : i32 to i64
        %moved, %valid = gpu.shuffle up %wide, %seven, %all : i64
        %narrow = arith.trunci %moved : i64 to i32  %r = arith.select %valid, %narrow, %seven : i32";
    check_with("", code, |thread, warp| Some(if thread % warp < 7 { 7 } else { input(thread - 7) }));
}

#[test]
fn the_llvm_dialect() {
    let symbols = "llvm.mlir.global internal constant @table(dense<[5, 6, 7, 8]> : tensor<4xi16>) {addr_space = 4 : i32} : !llvm.array<4 x i16>
        llvm.func internal @swap(%s: !llvm.struct<(i8, array<2 x i32>)>) -> !llvm.struct<(i8, array<2 x i32>)> attributes {no_inline} {
          %a = llvm.extractvalue %s[1, 0] : !llvm.struct<(i8, array<2 x i32>)>
          %new = llvm.insertvalue %a, %s[1, 1] : !llvm.struct<(i8, array<2 x i32>)>
          llvm.return %new : !llvm.struct<(i8, array<2 x i32>)> }";
    let code = "%zero = llvm.mlir.zero : !llvm.struct<(i8, array<2 x i32>)>
        %s = llvm.insertvalue %x, %zero[1, 0] : !llvm.struct<(i8, array<2 x i32>)>
        %swapped = llvm.call @swap(%s) : (!llvm.struct<(i8, array<2 x i32>)>) -> !llvm.struct<(i8, array<2 x i32>)>
        %p = llvm.alloca %one x !llvm.struct<(i8, array<2 x i32>)> : (i32) -> !llvm.ptr
        llvm.store %swapped, %p : !llvm.struct<(i8, array<2 x i32>)>, !llvm.ptr
        %field = llvm.getelementptr inbounds %p[0, 1, %one] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i8, array<2 x i32>)>
        %v = llvm.load %field : !llvm.ptr -> i32
        %table = llvm.mlir.addressof @table : !llvm.ptr<4>  %bit = llvm.and %x, %one : i32
        %entry = llvm.getelementptr %table[%bit] : (!llvm.ptr<4>, i32) -> !llvm.ptr<4>, i32
        %h = llvm.load %entry : !llvm.ptr<4> -> i16  %e = llvm.zext %h : i16 to i32
        %r = llvm.intr.smax(%v, %e) : (i32, i32) -> i32";
    check_with(symbols, code, |thread, _| Some(input(thread).max(5 + 2 * (input(thread) & 1))));
}

#[test]
fn vendors_libraries() {
    let symbols = "func.func private @__nv_sqrtf(f32) -> f32  func.func private @__ocml_fabs_f32(f32) -> f32
        func.func private @__ockl_get_local_size(i32) -> i64";
    let code = "%f = arith.sitofp %x : i32 to f32  %a = func.call @__ocml_fabs_f32(%f) : (f32) -> f32
        %root = func.call @__nv_sqrtf(%a) : (f32) -> f32  %n = arith.fptosi %root : f32 to i32
        %axis = arith.andi %x, %seven : i32  %size = func.call @__ockl_get_local_size(%axis) : (i32) -> i64
        %s = arith.trunci %size : i64 to i32  %r = arith.addi %n, %s : i32";
    check_with(symbols, code, |thread, _| {
        Some(input(thread).abs().isqrt() + [20, 5, 1, 1, 1, 1, 1, 1][input(thread) as usize & 7])
    });
}
