; RUN: stepwell-llc %s -mcpu=sm_90 -o - | FileCheck %s
; PTX makes each lane of a vector access atomic by itself.

; CHECK: ld.acquire.sys.b64
; CHECK: st.release.sys.b64
define void @pair(ptr %from, ptr %to) {
  %value = load atomic <2 x float>, ptr %from acquire, align 8
  store atomic <2 x float> %value, ptr %to release, align 8
  ret void
}
