SECTIONS
{
  /* The two halves of libunwind's image, which must stay adjacent; see unwind/embed_libunwind.py. */
  .libunwind.text : { *(.libunwind.text) }
  .libunwind.data : { *(.libunwind.data) }
  HIDDEN(libunwind_is_whole = ASSERT(ADDR(.libunwind.data) == ADDR(.libunwind.text) + SIZEOF(.libunwind.text),
                                     "the linker has parted libunwind's code from its data"));

  /* Gathers the WIPED variables on whole pages of anonymous memory, which MADV_WIPEONFORK needs. */
  .wiped ALIGN(CONSTANT(MAXPAGESIZE)) (NOLOAD) :
  {
    HIDDEN(wiped_start = .);
    *(.bss.wiped)
    *(.bss.wiped_large)
    . = ALIGN(CONSTANT(MAXPAGESIZE));
    HIDDEN(wiped_end = .);
  }
}
INSERT AFTER .bss;
