// SPDX-License-Identifier: GPL-2.0-only
/* Exporting an allocated buffer as a dma-buf, so that other drivers can use its pages. */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/file.h>

#include "buffer.h"

struct ferry_export {
	struct ferry_buffer *buffer;
	struct mutex lock; /* guards @mappings */
	struct list_head mappings;
};

struct ferry_dma_mapping {
	struct sg_table table;
	struct device *device;
	enum dma_data_direction direction;
	struct list_head node;
};

static struct ferry_buffer *buffer_of(struct dma_buf *dmabuf)
{
	struct ferry_export *export = dmabuf->priv;

	return export->buffer;
}

static struct sg_table *map_for_device(struct dma_buf_attachment *attachment,
				       enum dma_data_direction direction)
{
	size_t segment = min_t(size_t, dma_max_mapping_size(attachment->dev), UINT_MAX);
	struct ferry_dma_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);
	struct ferry_export *export = attachment->dmabuf->priv;
	int ret;

	if (!mapping)
		return ERR_PTR(-ENOMEM);
	ret = sg_alloc_table_from_pages_segment(&mapping->table, export->buffer->pages,
						export->buffer->nr_pages, 0,
						attachment->dmabuf->size, segment, GFP_KERNEL);
	if (!ret)
		ret = dma_map_sgtable(attachment->dev, &mapping->table, direction, 0);
	if (ret) {
		sg_free_table(&mapping->table);
		kfree(mapping);
		return ERR_PTR(ret);
	}
	mapping->device = attachment->dev;
	mapping->direction = direction;
	mutex_lock(&export->lock);
	list_add(&mapping->node, &export->mappings);
	mutex_unlock(&export->lock);
	return &mapping->table;
}

static void unmap_for_device(struct dma_buf_attachment *attachment, struct sg_table *table,
			     enum dma_data_direction direction)
{
	struct ferry_dma_mapping *mapping = container_of(table, struct ferry_dma_mapping, table);
	struct ferry_export *export = attachment->dmabuf->priv;

	mutex_lock(&export->lock);
	list_del(&mapping->node);
	mutex_unlock(&export->lock);
	dma_unmap_sgtable(attachment->dev, table, direction, 0);
	sg_free_table(table);
	kfree(mapping);
}

/* Importers need this if they are not coherent with the CPU, or if they use bounce buffers. */
static int sync_mappings(struct ferry_export *export,
			 void (*sync)(struct device *, struct sg_table *, enum dma_data_direction))
{
	struct ferry_dma_mapping *mapping;

	mutex_lock(&export->lock);
	list_for_each_entry(mapping, &export->mappings, node)
		sync(mapping->device, &mapping->table, mapping->direction);
	mutex_unlock(&export->lock);
	return 0;
}

static int begin_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	return sync_mappings(dmabuf->priv, dma_sync_sgtable_for_cpu);
}

static int end_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction direction)
{
	return sync_mappings(dmabuf->priv, dma_sync_sgtable_for_device);
}

static int map_for_user(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	ferry_buffer_back_vma(buffer_of(dmabuf), vma);
	return 0;
}

void *ferry_dmabuf_address(struct dma_buf *dmabuf)
{
	return buffer_of(dmabuf)->vaddr;
}

static void release_dmabuf(struct dma_buf *dmabuf)
{
	ferry_object_put(&buffer_of(dmabuf)->object);
	kfree(dmabuf->priv);
}

static const struct dma_buf_ops dmabuf_ops = {
	.map_dma_buf = map_for_device,
	.unmap_dma_buf = unmap_for_device,
	.begin_cpu_access = begin_cpu_access,
	.end_cpu_access = end_cpu_access,
	.mmap = map_for_user,
	.vmap = ferry_dmabuf_vmap,
	.release = release_dmabuf,
};

/* On success the dma-buf has the caller's reference to @buffer. */
static struct dma_buf *export_buffer(struct ferry_buffer *buffer)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct ferry_export *export;
	struct dma_buf *dmabuf;

	if (buffer->kind != FERRY_ALLOCATED)
		return ERR_PTR(-EPERM);
	export = kmalloc(sizeof(*export), FERRY_GFP);
	if (!export)
		return ERR_PTR(-ENOMEM);
	export->buffer = buffer;
	mutex_init(&export->lock);
	INIT_LIST_HEAD(&export->mappings);

	info.ops = &dmabuf_ops;
	info.size = buffer->nr_pages << PAGE_SHIFT;
	info.flags = O_RDWR;
	info.priv = export;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf))
		kfree(export);
	return dmabuf;
}

int ferry_ioctl_buffer_export(struct ferry_call *call)
{
	struct ferry_buffer_export *args = call->args;
	struct ferry_buffer *buffer;
	struct dma_buf *dmabuf;
	int fd, ret;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return -EOPNOTSUPP;
	buffer = ferry_object_lookup(call->client, args->handle, FERRY_BUFFER);
	if (!buffer)
		return -ENOENT;
	dmabuf = export_buffer(buffer);
	if (IS_ERR(dmabuf)) {
		ferry_object_put(&buffer->object);
		return PTR_ERR(dmabuf);
	}

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		dma_buf_put(dmabuf);
		return fd;
	}
	args->out_fd = fd;
	ret = ferry_call_reply(call);
	if (ret) {
		put_unused_fd(fd);
		dma_buf_put(dmabuf);
		return ret;
	}
	fd_install(fd, dmabuf->file);
	return 0;
}

FERRY_IMPORT_DMA_BUF;
