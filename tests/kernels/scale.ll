; NVVM IR: doubles every second element.
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define void @scale(float* %data) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %index = mul nsw i32 %thread, 2
  %place = getelementptr inbounds float, float* %data, i32 %index
  %old = load float, float* %place, align 4
  %new = fadd float %old, %old
  store float %new, float* %place, align 4
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{void (float*)* @scale, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0}
