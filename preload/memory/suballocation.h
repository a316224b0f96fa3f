/* Tells the memory of an allocator that was not recorded from a buffer or a stack, by what is in it and what points
 * into it. Names play no part. Any one of these signs will do:
 *
 * - It was taken by moving the break.
 * - Many different places inside it are pointed to.
 * - A pointer into it leads to a link, as the head of a free list does.
 * - A pointer or a global offset marks where its written part ends, as a bump allocator's does.
 * - It holds a chain of headers, each with the size that leads to the next.
 *
 * A sign in one mapping counts for all that the same call made. Only a bounded sample of pages is read, through /proc,
 * since other threads may go on. */
#pragma once

/* Fills in the `suballocated_` figures, once, as the process ends. Needs the slow-path lock, and private descriptors.
 */
void suballocation_look(void);
