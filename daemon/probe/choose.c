#include "daemon/probe/choose.h"

#include "daemon/probe/exits.h"

#include <sys/stat.h>

struct chooser {
	struct opd_host *host;
	const struct op_arch *arch;
	struct opd_probes *probes;
	struct op_strings *notes;
	size_t counted;

	/* Of the file in hand. */
	const struct opd_target *target;
	uint32_t file;
};

static const struct {
	const char *pattern;
	struct opd_function function;
} lock_functions[] = {
	{ "pthread_mutex_lock", { .lock_action = OPD_LOCK, ODB_MUTEX } },
	{ "pthread_mutex_[tc][il][mo][ec][dk]lock", { .lock_action = OPD_LOCK, ODB_MUTEX } }, /* timed and clock */
	{ "pthread_mutex_trylock", { .lock_action = OPD_TRY_LOCK, ODB_MUTEX } },
	{ "pthread_mutex_unlock", { .lock_action = OPD_UNLOCK, ODB_MUTEX } },
	{ "pthread_rwlock_tryrdlock", { .lock_action = OPD_TRY_LOCK, ODB_RWLOCK, true } },
	{ "pthread_rwlock_trywrlock", { .lock_action = OPD_TRY_LOCK, ODB_RWLOCK } },
	{ "pthread_rwlock_*rdlock", { .lock_action = OPD_LOCK, ODB_RWLOCK, true } },
	{ "pthread_rwlock_*wrlock", { .lock_action = OPD_LOCK, ODB_RWLOCK } },
	{ "pthread_rwlock_unlock", { .lock_action = OPD_UNLOCK, ODB_RWLOCK } },
	{ "pthread_cond_*wait", { .lock_action = OPD_CONDITION_WAIT, ODB_MUTEX } },
};

static uint32_t file_index(struct opd_probes *probes, const struct opd_target *target,
                           const struct opd_scope_file *named)
{
	struct stat status = { 0 };

	fstat(target->file->fd, &status);
	OP_EACH(file, &probes->files)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return file - probes->files.items;
	*OP_PUSH(&probes->files) =
		(struct opd_probed_file){ status.st_dev, status.st_ino, opd_probes_add_text(probes, named->path),
		                          opd_probes_add_text(probes, named->name) };
	return probes->files.count - 1;
}

/* One event serves all that an address means, except that the kernel's return probe is another. */
static struct opd_site *site_at(const struct chooser *chooser, uint64_t address, bool is_return_probe)
{
	uint64_t offset = 0;

	opd_target_offset(chooser->target, address, &offset);
	OP_EACH(site, &chooser->probes->sites)
		if (site->file == chooser->file && site->offset == offset &&
		    (site->leaving == OPD_HAS_LEFT) == is_return_probe)
			return site;
	struct opd_site *site = OP_PUSH(&chooser->probes->sites);

	*site = (struct opd_site){ offset, .file = chooser->file,
		                   .leaving = is_return_probe ? OPD_HAS_LEFT : OPD_STAYS };
	return site;
}

static void add_exits(struct chooser *chooser, const char *name, uint64_t entry, struct opd_function *function)
{
	OPD_EXITS struct opd_exits exits = { 0 };

	opd_find_exits(chooser->target, entry, &exits);
	function->loops_to_entry = exits.loops_to_entry;
	function->is_hijacked = (exits.jumps_away || exits.is_unreadable) && !chooser->target->has_exceptions;
	function->has_return =
		function->is_hijacked || (!exits.is_unreadable && exits.sure.count + exits.possible.count);
	if (function->is_hijacked) {
		site_at(chooser, entry, true);
		return;
	}
	if (exits.is_unreadable) {
		op_note(chooser->notes, "calls of %s are counted but not timed: its returns could not be found", name);
		return;
	}
	if (exits.jumps_away)
		op_note(chooser->notes,
		        "%s may end in a tail call to another file, whose time is left out: a return probe would break "
		        "exceptions",
		        name);
	OP_EACH(address, &exits.possible)
		site_at(chooser, *address, false)->leaving = OPD_MAY_LEAVE;
	OP_EACH(address, &exits.sure)
		site_at(chooser, *address, false)->leaving = OPD_LEAVES;
}

/* `role` says whether its calls are counted, or what it does to a lock. A function may have both. */
static void add_function(struct chooser *chooser, const struct opd_match *match, uint64_t entry,
                         struct opd_function role)
{
	struct opd_probes *probes = chooser->probes;
	struct opd_site *site = site_at(chooser, entry, false);

	if (!site->enters) {
		opd_target_offset(chooser->target, match->address, &OP_PUSH(&probes->functions)->offset);
		site->enters = probes->functions.count;
	}
	if (match->semaphore && !opd_target_offset(chooser->target, match->semaphore, &site->semaphore))
		site->semaphore = 0;
	struct opd_function *function = &probes->functions.items[site->enters - 1];

	if (role.lock_action && !function->lock_action) {
		function->lock_action = role.lock_action;
		function->lock_kind = role.lock_kind;
		function->is_shared = role.is_shared;
	} else if (!role.lock_action && !function->name) {
		function->name = opd_probes_add_text(probes, match->name);
	}
	if (!match->is_point && role.lock_action != OPD_UNLOCK && !function->has_return)
		add_exits(chooser, match->name, entry, function);
}

static void add_match(struct chooser *chooser, const struct opd_match *match, struct opd_function role)
{
	OP_FREE_ITEMS struct op_numbers variants = { 0 };
	uint64_t offset, address;

	if (!opd_target_offset(chooser->target, match->entry, &offset) ||
	    !opd_rules_address(chooser->target->rules, offset, &address))
		return;
	if (!match->is_ifunc) {
		add_function(chooser, match, match->entry, role);
		return;
	}
	opd_find_variants(chooser->target, match->address, &variants);
	if (!variants.count)
		op_note(chooser->notes,
		        "%s is not probed: it is an ifunc whose variants could not be found; name one of those",
		        match->name);
	OP_EACH(variant, &variants)
		add_function(chooser, match, *variant, role);
}

static struct op_error *probe_file(struct chooser *chooser, const struct opd_scope_file *file, const char *pattern,
                                   size_t *found, char **nearest)
{
	OPD_TARGET struct opd_target target = { 0 };
	OPD_MATCHES struct opd_matches matches = { 0 };

	OP_TRY(op_error_prefix(opd_target_init(&target, chooser->host, chooser->arch, file), "cannot probe %s",
	                       file->name));
	opd_target_match(&target, pattern, &matches, nearest);
	if (!matches.count)
		return NULL;
	if (target.is_go && !matches.items->is_point)
		return op_error_hint(op_fail("cannot time calls in %s: it is a Go program, whose runtime moves its "
		                             "stacks, and a return probe would crash it",
		                             file->name),
		                     "Sample it with --callgraph.");
	*found += matches.count;
	if ((chooser->counted += matches.count) > OPD_MAX_PROBED)
		return op_error_hint(op_fail("at most %d functions can be probed at once", OPD_MAX_PROBED),
		                     "Narrow the glob.");
	chooser->target = &target;
	chooser->file = file_index(chooser->probes, &target, file);
	OP_EACH(match, &matches)
		add_match(chooser, match, (struct opd_function){ 0 });
	chooser->target = NULL;
	return NULL;
}

static struct op_error *add_probe(struct chooser *chooser, const struct opd_scope_files *scope, const char *spec)
{
	OP_FREE char *image = xstrndup(spec, strcspn(spec, ":"));
	const char *pattern = spec + strlen(image) + 1;
	OPD_SCOPE_FILES struct opd_scope_files files = { 0 };
	OP_FREE char *nearest = NULL;
	size_t found = 0;

	opd_scope_find(scope, image, &files);
	if (!files.count)
		return op_error_hint(op_fail("no program or library in the scope is called %s", image),
		                     "Give its path.");
	OP_EACH(file, &files)
		OP_TRY(probe_file(chooser, file, pattern, &found, &nearest));
	if (found)
		return NULL;
	struct op_error *error = op_fail("%s has no %s %s", files.items->name,
	                                 op_after(pattern, "sdt:") ? "probe" : "function", pattern);

	return nearest ? op_error_hint(error, "Did you mean %s?", nearest)
	               : op_error_hint(error, "It may be inlined, or need its debug file; opctl --check %s tells.",
	                               files.items->name);
}

/* A static program has the functions itself. What cannot be read does not have them. */
static bool add_locks_of(struct chooser *chooser, const struct opd_scope_file *file)
{
	OPD_TARGET struct opd_target target = { 0 };
	OP_ELF struct op_elf *elf = NULL;
	GElf_Sym symbol;

	if (op_failed(opd_scope_open(chooser->host, file->path, &elf)))
		return false;
	bool is_static = op_elf_section_bytes(elf, ".dynsym").left <= 2 * sizeof(symbol);

	if (!op_elf_symbol(elf, "pthread_mutex_lock", &symbol) || symbol.st_shndx == SHN_UNDEF) {
		if (is_static)
			op_note(chooser->notes,
			        "locks in %s are not probed: it is static, and has no symbol pthread_mutex_lock",
			        file->name);
		return false;
	}
	if ((!is_static && !opd_is_thread_library(file->name)) ||
	    op_failed(opd_target_init(&target, chooser->host, chooser->arch, file)))
		return false;
	chooser->target = &target;
	chooser->file = file_index(chooser->probes, &target, file);
	for (size_t i = 0; i < OP_COUNT(lock_functions); i++) {
		OPD_MATCHES struct opd_matches matches = { 0 };

		opd_target_match(&target, lock_functions[i].pattern, &matches, NULL);
		OP_EACH(match, &matches)
			add_match(chooser, match, lock_functions[i].function);
	}
	chooser->target = NULL;
	return true;
}

static struct op_error *add_locks(struct chooser *chooser, const struct opd_scope_files *scope, bool is_command)
{
	OPD_SCOPE_FILES struct opd_scope_files libraries = { 0 };
	bool found = false;

	OP_EACH(file, scope)
		found |= add_locks_of(chooser, file);
	/* A command that has them itself is no reason to slow every user of the C library. */
	if (found && is_command)
		return NULL;
	opd_scope_find(scope, "libc", &libraries);
	opd_scope_find(scope, "libpthread", &libraries);
	OP_EACH(file, &libraries)
		found |= add_locks_of(chooser, file);
	return found ? NULL
	             : op_error_hint(op_fail("no program or library in the scope has pthread_mutex_lock"),
	                             "A static program needs its symbols.");
}

struct op_error *opd_choose_probes(const struct opd_config *config, struct opd_host *host, const struct op_arch *arch,
                                   struct opd_probes *probes, struct op_strings *notes)
{
	struct chooser chooser = { host, arch, probes, notes };
	OPD_SCOPE_FILES struct opd_scope_files scope;

	opd_scope_files_init(&scope, config, host);
	OP_EACH(spec, &config->probes)
		OP_TRY(op_error_prefix(add_probe(&chooser, &scope, *spec), "--probe"));
	OP_TRY(op_error_prefix(config->locks ? add_locks(&chooser, &scope, config->program) : NULL, "--locks"));
	return probes->sites.count
	               ? NULL
	               : op_fail("--probe: %s", notes->count ? notes->items[0] : "none of those functions is code");
}
