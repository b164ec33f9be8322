/* The memory map of rv32.chip. The loader fills the data, so there is no start-up copy. */
ENTRY(_start)
SECTIONS
{
    . = 0x10000;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    . = 0x20000000;
    /* Properties may name variables that the program never uses. */
    .data : { KEEP(*(.data .data.* .sdata .sdata.*)) }
    .bss : { KEEP(*(.bss .bss.* .sbss .sbss.* COMMON)) }
    _end = .;
}
