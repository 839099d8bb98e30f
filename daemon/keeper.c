#include "daemon/keeper.h"

#include "daemon/log.h"
#include "daemon/shelf.h"
#include "daemon/status.h"
#include "libdb/window_file.h"
#include "libop/control.h"
#include "libop/file.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#define TIME_FOR_ROLL_UPS (500 * OP_MILLISECOND)

enum { MAX_QUEUED_FILES = 1024 };

struct job {
	struct job *next;
	struct opd_shelf_item item; /* if it has an image; else the rest applies */
	struct opd_batch batch;
	struct opd_request request;
};

struct opd_keeper {
	pthread_t thread;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	/* Under the mutex. A job stays first while it runs. */
	struct job *first, *last;
	size_t queued, max_queued;
	bool ending, succeeded;

	/* The thread's own. */
	const struct opd_config *config;
	struct opd_shelf shelf;
	struct odb_retention retention;
	struct odb_window open;   /* all that is not sealed yet */
	struct odb_window totals; /* the whole run's events and tallies */
	bool is_untidy;           /* retention has failed */
	char *trouble;            /* why the last seal failed */
};

static void list_in_use(void *self, struct odb_counts *in_use)
{
	struct opd_keeper *keeper = self;
	ODB_HEAD struct odb_head head = { 0 };

	odb_head_of(&keeper->open, &head);
	OP_EACH(image, &keeper->shelf.in_use)
		*OP_PUSH(&head.images) = odb_key_prefix(odb_image_key(&(*image)->record).text);
	OP_EACH(prefix, &head.images)
		odb_counts_add(in_use, *prefix, 0, 1, 0);
}

static void log_news(struct opd_keeper *keeper)
{
	OP_EACH(line, &keeper->retention.news)
		opd_log("%s", *line);
	op_strings_deinit(&keeper->retention.news);
}

/* While nothing can be written, the open window may grow only so far. */
static void shed_samples(struct odb_window *batch)
{
	ODB_WINDOW struct odb_window accounts = { 0 };

	odb_window_merge_head(&accounts, batch);
	OP_EACH(event, &accounts.events) {
		*odb_event_tally(event, ODB_LOST, "disk full") += event->stored;
		event->stored = 0;
	}
	odb_window_deinit(batch);
	odb_window_merge_head(batch, &accounts);
}

static void absorb(struct opd_keeper *keeper, struct opd_batch *batch)
{
	bool fresh = !keeper->open.events.count;
	uint64_t now = batch->window.utc.end;

	if (keeper->trouble && odb_window_memory(&keeper->open) > keeper->config->max_memory / 4) {
		shed_samples(&batch->window);
		opd_images_deinit(&batch->images);
	}
	odb_window_merge_head(&keeper->totals, &batch->window);
	for (size_t i = 0; i < batch->images.count; i++)
		odb_image_copy(&batch->window.databases.items[i].image, &batch->images.items[i]->record);
	odb_window_merge(&keeper->open, &batch->window, ODB_SUM);
	/* If the clock has been set meanwhile, its new time holds for the whole window. */
	keeper->open.utc =
		(struct odb_span){ now - OP_MIN(now, keeper->open.boot_time.end - keeper->open.boot_time.start), now };
	if (fresh)
		odb_store_begin_window(keeper->shelf.store, &keeper->open);
	odb_window_deinit(&batch->window);
	opd_images_deinit(&batch->images);
}

/* A window that cannot be written stays open, and goes on collecting. */
static struct op_error *seal(struct opd_keeper *keeper, bool is_last)
{
	keeper->open.partial = false;
	struct op_error *error = op_error_hint(odb_store_seal(keeper->shelf.store, &keeper->open),
	                                       "The daemon holds the samples and goes on; make room, and try again.");
	char *trouble = error ? op_error_text(error) : NULL;

	if (!trouble != !keeper->trouble)
		opd_log("%s", trouble ? trouble : "samples are being written again");
	op_replace(&keeper->trouble, trouble);
	OP_TRY(error);
	opd_shelf_sweep(&keeper->shelf);
	OP_ERROR struct op_error *untidy = odb_retention_apply(
		&keeper->retention, &keeper->open, is_last ? 0 : op_now(CLOCK_MONOTONIC) + TIME_FOR_ROLL_UPS);

	if (untidy && !keeper->is_untidy)
		opd_log("cannot roll up or drop old samples, and will try again: %s", untidy->message);
	keeper->is_untidy = untidy;
	odb_window_deinit(&keeper->open);
	opd_shelf_retry(&keeper->shelf);
	return NULL;
}

static struct op_error *reset(struct opd_keeper *keeper, const struct opd_images *in_use)
{
	OP_INTERN struct op_intern keys = { 0 };

	OP_EACH(image, in_use)
		op_intern_text(&keys, odb_image_key(&(*image)->record).text);
	odb_retention_forget(&keeper->retention);
	OP_TRY(odb_store_reset(keeper->shelf.store, &keys));
	odb_window_deinit(&keeper->open);
	odb_window_deinit(&keeper->totals);
	return NULL;
}

static struct op_error *carry_out(struct opd_keeper *keeper, const struct opd_request *request)
{
	switch (request->verb) {
	case OPD_DUMP:
	case OPD_STOP:
		return seal(keeper, request->verb == OPD_STOP);
	case OPD_RESET:
		return reset(keeper, &request->in_use);
	case OPD_SAVE:
		OP_TRY(seal(keeper, true));
		odb_retention_forget(&keeper->retention);
		OP_TRY(odb_store_save(keeper->shelf.store, request->argument));
		odb_window_deinit(&keeper->totals);
		return NULL;
	default:
		return NULL;
	}
}

static void send_body(struct opd_keeper *keeper, struct opd_request *request)
{
	if (request->verb == OPD_SNAPSHOT) {
		keeper->open.partial = true;
		op_failed(odb_window_write(&keeper->open, request->client));
	} else if (request->verb == OPD_STOP) {
		dprintf(request->client, "%d\n", (int)getppid());
	} else if (request->verb == OPD_TELL_STATUS) {
		FILE *out = fdopen(request->client, "w");

		if (!out)
			return;
		op_take_fd(&request->client);
		opd_print_status(out, &keeper->totals, keeper->shelf.store, &keeper->config->policy, keeper->trouble);
		fclose(out);
	}
}

static bool serve(struct opd_keeper *keeper, struct opd_batch *batch, struct opd_request *request)
{
	absorb(keeper, batch);
	OP_ERROR struct op_error *error = carry_out(keeper, request);

	/* A client that has gone away is no concern of ours. */
	if (request->client >= 0 && !op_failed(op_control_answer(request->client, error)) && !error)
		send_body(keeper, request);
	op_cleanup_close(&request->client);
	free(request->argument);
	opd_images_deinit(&request->in_use);
	return !error;
}

static void *work(void *self)
{
	struct opd_keeper *keeper = self;

	/* On Linux that is this thread's alone, and its work can wait. */
	if (getpriority(PRIO_PROCESS, 0) == OPD_URGENCY)
		setpriority(PRIO_PROCESS, 0, 0);
	pthread_mutex_lock(&keeper->mutex);
	while (keeper->first || !keeper->ending) {
		struct job *job = keeper->first;
		bool succeeded = keeper->succeeded;

		if (!job) {
			pthread_cond_wait(&keeper->changed, &keeper->mutex);
			continue;
		}
		bool frees_much = job->item.fd < 0;

		pthread_mutex_unlock(&keeper->mutex);
		if (job->item.image)
			opd_shelf_add(&keeper->shelf, &job->item);
		else
			succeeded = serve(keeper, &job->batch, &job->request);
		log_news(keeper);
		if (frees_much)
			malloc_trim(0);
		pthread_mutex_lock(&keeper->mutex);
		keeper->succeeded = succeeded;
		keeper->first = job->next;
		keeper->queued--;
		free(job);
		pthread_cond_broadcast(&keeper->changed);
	}
	pthread_mutex_unlock(&keeper->mutex);
	return NULL;
}

struct op_error *opd_keeper_create(struct odb_store *store, const struct opd_config *config, struct opd_keeper **keeper)
{
	struct opd_keeper *made = xmalloc(sizeof(*made));

	*made = (struct opd_keeper){
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.max_queued = OP_MIN(MAX_QUEUED_FILES, (size_t)sysconf(_SC_OPEN_MAX) / 8 + 1),
		.config = config,
		.shelf = { .store = store, .keep = config->keep, .retention = &made->retention },
		.retention = { config->policy, { store }, list_in_use, made },
	};
	int failure = pthread_create(&made->thread, NULL, work, made);
	if (failure) {
		free(made);
		return op_fail_errno(failure, "cannot start a thread");
	}
	*keeper = made;
	return NULL;
}

void opd_keeper_destroy(struct opd_keeper *keeper)
{
	if (!keeper)
		return;
	pthread_mutex_lock(&keeper->mutex);
	keeper->ending = true;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->mutex);
	pthread_join(keeper->thread, NULL);
	opd_shelf_deinit(&keeper->shelf);
	odb_retention_deinit(&keeper->retention);
	odb_window_deinit(&keeper->open);
	odb_window_deinit(&keeper->totals);
	free(keeper->trouble);
	free(keeper);
}

/* A job may hold a descriptor, so a full queue makes the caller wait; the rings count what that costs. */
static void enqueue(struct opd_keeper *keeper, const struct job *content)
{
	struct job *job = xmemdup(content, sizeof(*job), sizeof(*job));

	pthread_mutex_lock(&keeper->mutex);
	while (keeper->queued >= keeper->max_queued)
		pthread_cond_wait(&keeper->changed, &keeper->mutex);
	*(keeper->first ? &keeper->last->next : &keeper->first) = job;
	keeper->last = job;
	keeper->queued++;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->mutex);
}

void opd_keeper_identify(struct opd_keeper *keeper, struct opd_image *image, int fd, const struct stat *status,
                         bool at_path)
{
	struct job job = { .item = { .image = opd_image_retain(image), .fd = fd, .at_path = at_path } };

	if (status) {
		job.item.status = *status;
		job.item.may_change = true;
	}
	enqueue(keeper, &job);
}

void opd_keeper_keep_symbols(struct opd_keeper *keeper, struct opd_image *image, struct odb_names *names)
{
	enqueue(keeper, &(struct job){ .item = { .image = opd_image_retain(image), .fd = -1, .names = *names } });
	*names = (struct odb_names){ 0 };
}

void opd_keeper_submit(struct opd_keeper *keeper, struct opd_batch *batch, struct opd_request *request)
{
	enqueue(keeper, &(struct job){ .item.fd = -1, .batch = *batch, .request = *request });
	*batch = (struct opd_batch){ 0 };
}

bool opd_keeper_wait(struct opd_keeper *keeper)
{
	pthread_mutex_lock(&keeper->mutex);
	while (keeper->first)
		pthread_cond_wait(&keeper->changed, &keeper->mutex);
	bool succeeded = keeper->succeeded;
	pthread_mutex_unlock(&keeper->mutex);
	return succeeded;
}
