; A mix of integer and float arithmetic, a divergent branch, and accesses to shared and global memory.
; The benchmark replaces THREAD_ID and CONVENTION for each target.

@tile = internal addrspace(3) global [256 x float] undef, align 4

declare i32 @THREAD_ID()

define CONVENTION void @mix(ptr addrspace(1) %data, i32 %rounds) {
entry:
  %thread = call i32 @THREAD_ID()
  %own = getelementptr inbounds float, ptr addrspace(3) @tile, i32 %thread
  br label %loop

loop:
  %round = phi i32 [ 0, %entry ], [ %next, %join ]
  %state = phi i32 [ %thread, %entry ], [ %mixed, %join ]
  %sum = phi float [ 0.0, %entry ], [ %total, %join ]
  %product = mul i32 %state, 1664525
  %high = lshr i32 %product, 13
  %mixed = xor i32 %product, %high
  %index = and i32 %mixed, 1023
  %address = getelementptr inbounds float, ptr addrspace(1) %data, i32 %index
  %loaded = load float, ptr addrspace(1) %address, align 4
  %scaled = call float @llvm.fma.f32(float %sum, float 0.5, float %loaded)
  store volatile float %scaled, ptr addrspace(3) %own, align 4
  %is_low = icmp ult i32 %index, 700
  br i1 %is_low, label %low, label %join

low:
  %again = load volatile float, ptr addrspace(3) %own, align 4
  %more = fadd float %again, 1.0
  br label %join

join:
  %total = phi float [ %scaled, %loop ], [ %more, %low ]
  %next = add i32 %round, 1
  %repeats = icmp ult i32 %next, %rounds
  br i1 %repeats, label %loop, label %done

done:
  %place = add i32 %thread, 1024
  %result = getelementptr inbounds float, ptr addrspace(1) %data, i32 %place
  store float %total, ptr addrspace(1) %result, align 4
  ret void
}
