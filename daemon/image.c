#include "daemon/image.h"

struct opd_image *opd_image_create(enum odb_image_kind kind, const char *path)
{
	struct opd_image *image = xcalloc(1, sizeof(*image));

	image->record.kind = kind;
	image->record.path = xstrdup(path);
	return opd_image_retain(image);
}

struct opd_image *opd_image_retain(struct opd_image *image)
{
	if (image)
		image->references++;
	return image;
}

void opd_image_release(struct opd_image *image)
{
	if (!image || --image->references)
		return;
	odb_image_deinit(&image->record);
	free(image);
}

void opd_images_deinit(struct opd_images *images)
{
	OP_EACH(image, images)
		opd_image_release(*image);
	free(images->items);
	*images = (struct opd_images){ 0 };
}
