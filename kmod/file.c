// SPDX-License-Identifier: GPL-2.0-only
/* Registering the files that READ and WRITE operations use. */

#include <linux/file.h>
#include <linux/fs.h>

#include "io.h"

static void release_file(struct ferry_object *object)
{
	struct ferry_file *file = container_of(object, struct ferry_file, object);

	fput(file->file);
	if (file->appender)
		fput(file->appender);
}

static const struct ferry_object_ops file_ops = {
	.type = FERRY_FILE,
	.release = release_file,
};

/*
 * Accept only files that store bytes. A socket or an anonymous inode could have a reference to a
 * Ferry file, which would close a cycle. What the files of a pseudo file system do depends on the
 * task that asks, which here may be a worker. No one flag marks those file systems, but
 * each of their files fails one of these tests.
 */
static bool stores_data(struct file *file)
{
	struct inode *inode = file_inode(file);

	if (S_ISBLK(inode->i_mode))
		return true;
	return S_ISREG(inode->i_mode) && !(inode->i_sb->s_iflags & SB_I_NOEXEC) &&
	       file->f_mapping->a_ops != &empty_aops && file->f_op->read_iter &&
	       can_mmap_file(file);
}

/*
 * Each transfer says in its kiocb whether it is direct and whether it appends. A file system that
 * hands I/O on, to a file below or to a server, goes by the flags of the open instead. There the
 * file is opened again without the @unwanted flags. If that fails, the caller's own file still
 * serves for what its flags allow. Return a new reference.
 */
static struct file *get_file_without(struct file *file, unsigned int unwanted)
{
	unsigned int kept = O_ACCMODE | O_LARGEFILE | O_NOATIME | O_SYNC | O_APPEND;
	struct inode *inode = file_inode(file);
	struct file *other;

	if (S_ISBLK(inode->i_mode) || inode->i_sb->s_bdev || !(file->f_flags & unwanted))
		return get_file(file);
	other = dentry_open(&file->f_path, file->f_flags & kept & ~unwanted, file->f_cred);
	return IS_ERR(other) ? get_file(file) : other;
}

int ferry_ioctl_file_register(struct ferry_call *call)
{
	struct ferry_file_register *args = call->args;
	struct file *file = fget(args->fd);
	struct ferry_file *object;

	if (!file)
		return -EBADF;
	if (!stores_data(file)) {
		fput(file);
		return -EMEDIUMTYPE;
	}
	object = ferry_object_alloc(sizeof(*object), &file_ops);
	if (!object) {
		fput(file);
		return -ENOMEM;
	}
	mutex_init(&object->append_lock);
	object->file = get_file_without(file, O_DIRECT | O_APPEND);
	object->disk = ferry_disk_below(object->file);
	if ((file->f_flags & O_APPEND) && S_ISREG(file_inode(file)->i_mode))
		object->appender = get_file_without(file, O_DIRECT);
	fput(file);
	return ferry_call_add_handle(call, &object->object, &args->out_handle);
}
