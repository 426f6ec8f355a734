/* Embeds the built-in workload, on any processor. */
    .section .rodata
    .globl demo_source
demo_source:
    .incbin "demo.spar"
    .byte 0

    .section .note.GNU-stack, "", %progbits
