/* runtime_image.S: the guest runtime, as data. */
.section .rodata
.globl runtime_image, runtime_image_end
runtime_image:
.incbin "runtime.bin"
runtime_image_end:

.section .note.GNU-stack, "", @progbits
