#include "libpp/bfd_file.h"

static void stay_silent(const char *format, va_list arguments)
{
}

static bfd *open_as(const struct op_elf *file, const char *target, char ***matching)
{
	/* Opened anew, not duplicated: BFD counts on a file position of its own. */
	OP_FREE char *path = op_format("/proc/self/fd/%d", file->fd);
	bfd *object = bfd_openr(path, target);

	if (object && !bfd_check_format_matches(object, bfd_object, matching))
		pp_bfd_close(&object);
	return object;
}

bfd *pp_bfd_open(const struct op_elf *file)
{
	OP_FREE char **matching = NULL;

	bfd_init();
	bfd_set_error_handler(stay_silent);
	bfd *object = open_as(file, NULL, &matching);

	/* Targets that differ only in the operating system read code and symbols alike. */
	return object || !matching ? object : open_as(file, matching[0], NULL);
}

void pp_bfd_close(bfd **object)
{
	if (*object)
		bfd_close_all_done(*object);
	*object = NULL;
}
