/* Who besides its owner may read a store: nobody, or one group. */
#ifndef LIBDB_SHARING_H
#define LIBDB_SHARING_H

#include "libdb/store.h"

#include <sys/types.h>

#define ODB_NO_GROUP ((gid_t)-1)

/* Applies it to all that is there. New files and directories then follow their directory. */
struct op_error *odb_store_share(const struct odb_store *store, gid_t group);
/* For a new file in the store. */
mode_t odb_store_file_mode(const struct odb_store *store);

#endif
