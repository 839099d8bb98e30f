/* From a sample to its count in the batch: whose it is, whether it is wanted, where it was, and who called. */
#ifndef DAEMON_COUNTER_H
#define DAEMON_COUNTER_H

#include "daemon/pending.h"
#include "daemon/track/kernel.h"
#include "daemon/unwind/unwinder.h"

#define OPD_UNKNOWN "[unknown]"

enum opd_nowhere { OPD_UNMAPPED, OPD_UNKNOWN_KERNEL_CODE, OPD_IN_HYPERVISOR, OPD_IN_GUEST, OPD_CUT_OFF, OPD_NOWHERES };

struct opd_counter {
	const struct opd_config *config;
	struct opd_files files;
	struct opd_tasks tasks;
	struct opd_cgroups cgroups;
	struct opd_kernel kernel;
	struct opd_unwinder unwinder;
	struct opd_image *nowhere[OPD_NOWHERES];
	size_t longest_chain; /* the kernel cuts its own there */

	/* Of the sample in hand. */
	OP_VEC(struct opd_frame) frames;
	struct op_numbers kernel_callers;
	struct opd_user_frames user_frames;

	struct opd_pending pending;
	struct opd_batch batch;
	uint64_t batch_number;
	struct {
		uint64_t *count, batch;
		size_t event, among; /* it moves when the event gets another tally */
	} cuts;
};

/* Where a sample was. */
struct opd_location {
	struct opd_image *image;
	uint64_t offset;
	const char *symbol;          /* for generated code */
	struct opd_mapping *mapping; /* for user code */
};

/* A stack that outlasts its batch, because what it stands for takes time. All zeroes is an empty one. */
struct opd_held_stack {
	struct opd_location *items; /* each with a reference to its image, and nothing else */
	size_t count, room;
};

/* Reads the kernel's symbols and the running tasks. It must not move; notes may be added to `manifest`. */
void opd_counter_init(struct opd_counter *counter, const struct opd_config *config, struct opd_host *host,
                      struct opd_keeper *keeper, struct odb_window *manifest);
void opd_counter_deinit(struct opd_counter *counter);

/* All the steps below, for one sample. Returns its thread, or NULL if it is set aside. */
struct opd_thread *opd_count_sample(struct opd_counter *counter, const struct opd_record *record);
void opd_count_tally(struct opd_counter *counter, uint32_t event, enum odb_tally_kind kind, const char *cause,
                     uint64_t count);

/* These two return why the sample is set aside, or NULL. The first brings thread->context up to date. */
const char *opd_count_select(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record);
/* Replaces the frames in hand. */
const char *opd_count_trace(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record);
/* Its last step: adds the frames above the sampled one, the kernel's and then the user's. */
void opd_count_callers(struct opd_counter *counter, struct opd_thread *thread, const struct opd_record *record);
/* Stores the frames in hand under the thread's context. */
void opd_count_frames(struct opd_counter *counter, struct opd_thread *thread, uint64_t time, uint64_t count,
                      uint64_t weight);
/* For a JIT's samples, once they have their names. */
void opd_count_store(void *self, const struct opd_sample *sample);

/* An address in a thread's code; its image is "[unknown]" if nothing is mapped there. */
struct opd_location opd_count_locate(struct opd_counter *counter, struct opd_thread *thread, uint64_t address,
                                     uint64_t time);
/* The image's index in the batch. */
uint32_t opd_count_image(struct opd_counter *counter, struct opd_image *image);

/* Holds the frames in hand but the first `skipped`; and makes them the frames in hand again. */
void opd_stack_hold(const struct opd_counter *counter, size_t skipped, struct opd_held_stack *stack);
void opd_stack_restore(struct opd_counter *counter, const struct opd_held_stack *stack);
/* Empties it, and keeps its room. */
void opd_stack_release(struct opd_held_stack *stack);

#endif
