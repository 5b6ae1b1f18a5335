; RUN: stepwell-llc %s -mcpu=sm_90 -stop-after=legalize -o %t && FileCheck %s < %t
; RUN: stepwell-llc %s -mcpu=sm_90 -verify-each -o %t.whole
; RUN: stepwell-llc - -mcpu=sm_90 -start-after=legalize -o - < %t | diff - %t.whole
; A declaration changes in the same pass as its calls, or the IR between would not verify.

; CHECK-DAG: call @wide({{.*}}) {{.*}}: (i64, i64) -> ()
; CHECK-DAG: func.func private @wide(i64, i64)
declare void @wide(i128)

define void @caller(i128 %x) {
  call void @wide(i128 %x)
  ret void
}
