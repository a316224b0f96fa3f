/* Gathers the WIPED variables on whole pages of anonymous memory, which MADV_WIPEONFORK needs. */
SECTIONS
{
  .wiped ALIGN(CONSTANT(MAXPAGESIZE)) (NOLOAD) :
  {
    HIDDEN(wiped_start = .);
    *(.bss.wiped)
    . = ALIGN(CONSTANT(MAXPAGESIZE));
    HIDDEN(wiped_end = .);
  }
}
INSERT AFTER .bss;
