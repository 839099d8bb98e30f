#include "libop/tree.h"

#include "libop/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct directory_tree {
	struct op_tree tree;
	int fd;
	bool confined;
};

static struct op_error *open_file(const struct op_tree *tree, const char *path, int *fd)
{
	const struct directory_tree *top = (const struct directory_tree *)tree;
	OP_CLOSE int parent = -1;

	if (!top->confined)
		return *tree->prefix ? op_open_in_root(top->fd, path, fd)
		                     : op_open_regular(top->fd, path + strspn(path, "/"), 0, fd);
	OP_TRY(op_open_parent(top->fd, path, 0, &parent));
	return op_open_regular(parent, lbasename(path), O_NOFOLLOW, fd);
}

static struct op_error *list_files(const struct op_tree *tree, const char *path, struct op_strings *names)
{
	OP_FREE char *inside = op_format("%s/", path);
	OP_CLOSE int dir = -1;

	OP_TRY(op_open_parent(((const struct directory_tree *)tree)->fd, inside, 0, &dir));
	return op_list_directory(dir, names);
}

static void destroy(struct op_tree *tree)
{
	close(((struct directory_tree *)tree)->fd);
}

struct op_error *op_tree_create(const char *directory, bool confined, struct op_tree **tree)
{
	int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	size_t length = strlen(directory);

	if (fd < 0)
		return op_fail_errno(errno, "cannot open %s", directory);
	while (length && directory[length - 1] == '/')
		length--;
	struct directory_tree *top = xmalloc(sizeof(*top));
	*top = (struct directory_tree){ { xstrndup(directory, length), open_file, list_files, destroy }, fd, confined };
	*tree = &top->tree;
	return NULL;
}

void op_tree_destroy(struct op_tree *tree)
{
	if (!tree)
		return;
	tree->destroy(tree);
	free(tree->prefix);
	free(tree);
}

char *op_tree_name(const struct op_tree *tree, const char *path)
{
	return op_format("%s/%s", tree->prefix, path + strspn(path, "/"));
}
