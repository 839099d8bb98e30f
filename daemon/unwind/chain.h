/*
 * The chains that the kernel walks itself. It cannot tell whether the innermost function has saved its link
 * register: PowerPC's chains have both candidates, of which one is false, and AArch64's may lack the true one.
 */
#ifndef DAEMON_UNWIND_CHAIN_H
#define DAEMON_UNWIND_CHAIN_H

#include "daemon/track/kernel.h"
#include "daemon/unwind/unwinder.h"

/* As opd_unwind, for a sample that has a user chain. */
bool opd_follow_user_chain(struct opd_unwinder *unwinder, struct opd_thread *thread, const struct opd_record *record,
                           size_t limit, struct opd_user_frames *frames);

enum opd_chain_end {
	OPD_CHAIN_WHOLE,
	OPD_CHAIN_CUT,
	OPD_CHAIN_SHORT, /* the kernel's frames are cut, as they always are on ARC, but the user's may follow */
};

/* Replaces `callers` by an address within each caller of the sampled function. `longest` is the kernel's limit. */
enum opd_chain_end opd_follow_kernel_chain(struct opd_kernel *kernel, const struct op_arch *arch,
                                           const struct opd_record *record, size_t longest, struct op_numbers *callers);

#endif
