; In the style of NVVM IR: typed pointers, a rotated loop, and an annotation that marks the kernel.
target triple = "nvptx64-nvidia-cuda"

define void @fill(float addrspace(1)* %out) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %start = mul i32 %thread, 16
  br label %body

body:
  %k = phi i32 [ 0, %entry ], [ %next, %body ]
  %index = add i32 %start, %k
  %element = getelementptr float, float addrspace(1)* %out, i32 %index
  store float 0.0, float addrspace(1)* %element
  %next = add i32 %k, 1
  %done = icmp eq i32 %next, 16
  br i1 %done, label %exit, label %body

exit:
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

!nvvm.annotations = !{!0}
!0 = !{void (float addrspace(1)*)* @fill, !"kernel", i32 1}
