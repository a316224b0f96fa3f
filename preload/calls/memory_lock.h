/* mlockall, as if the library's memory were not there. */
#pragma once

/* Call it when the real call has ended with `error`: 0 or an error number. Returns
 * the same for what the program would have got alone. */
int memory_lock_follow_up(int flags, int error);
