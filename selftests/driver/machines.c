// SPDX-License-Identifier: GPL-2.0-only
/* What keeps jobs apart and within their size: private groups, and the ledgers of devices. */
#include "system.h"

#define JOIN_PRIVATELY(error, fd, number) \
	REFUSED(error, fd, group_join, .flags = FERRY_GROUP_PRIVATE, .ranks = 2, .rank = (number))

static __u64 used_on(int fd, __u32 device)
{
	return CALL(fd, device_config, .device = device).out_used;
}

TEST_F(ferry, private_group_is_only_for_its_network_namespace)
{
	__u32 first = JOIN_PRIVATELY(0, dev, 0).out_handle;

	JOIN_PRIVATELY(EEXIST, dev, 0);
	MUST(unshare(CLONE_NEWNET));
	JOIN_PRIVATELY(0, dev, 1);
	REFUSED(ETIME, dev, group_wait, .handle = first);
	CALL(dev, group_wait, .handle = JOIN_PRIVATELY(0, dev, 0).out_handle);
	/* Leaving the flag out is no way in. */
	REFUSED(ETIME, dev, group_wait, .handle = join(dev, 0, 2, 1));
}

TEST_F(ferry, any_other_group_reaches_across_namespaces)
{
	join(dev, 1, 2, 0);
	MUST(unshare(CLONE_NEWNET));
	CALL(dev, group_wait, .handle = join(dev, 1, 2, 1));
}

TEST_F(ferry, files_share_a_devices_capacity)
{
	int other = open_device();
	__u32 first;

	CALL(dev, device_config, .device = 1, .capacity = 4 * PAGE);
	EXPECT_EQ(4 * PAGE,
		  REFUSED(EBADE, other, device_config, .device = 1, .capacity = PAGE).out_capacity);
	CALL(other, device_config, .device = 1, .capacity = 4 * PAGE);

	first = CALL(dev, buffer_alloc, .device = 1, .length = 2 * PAGE + 1).out_handle;
	EXPECT_EQ(3 * PAGE, used_on(other, 1));
	REFUSED(ENOSPC, other, buffer_alloc, .device = 1, .length = PAGE + 1);
	CALL(other, buffer_alloc, .device = 1, .length = PAGE);
	CALL(other, buffer_alloc, .device = 0, .length = 8 * PAGE);
	CALL(other, buffer_alloc, .device = FERRY_DEVICE_HOST, .length = 8 * PAGE);
	DESTROY(dev, first);
	CALL(other, buffer_alloc, .device = 1, .length = 3 * PAGE);
	EXPECT_EQ(8 * PAGE, used_on(dev, 0));
}

TEST_F(ferry, pages_count_for_as_long_as_they_live)
{
	int owner = open_device();
	struct ferry_share_create share;
	__u32 import;

	EXPECT_EQ(0, CALL(owner, device_config, .capacity = MIB).out_used);
	share = share_openly(owner, new_unmapped(owner, PAGE), PAGE, 0);
	import = IMPORT(dev, share, 0, 0).out_handle;
	close(owner);
	EXPECT_EQ(PAGE, used_on(dev, 0));
	EXPECT_EQ(0, CALL(dev, device_config).out_capacity);
	DESTROY(dev, import);
	EXPECT_EQ(0, used_on(dev, 0));
}

TEST_F(ferry, capacity_binds_only_the_files_that_set_it)
{
	int other = open_device();

	CALL(dev, device_config, .capacity = PAGE);
	EXPECT_EQ(PAGE, CALL(other, device_config).out_capacity);
	new_unmapped(other, 2 * PAGE);
	REFUSED(ENOSPC, dev, buffer_alloc, .length = 1);
}

TEST_F(ferry, names_namespaces_and_users_have_their_own_devices)
{
	int named = open_device(), twin = open_device(), contained = open_device();
	struct ferry_memory_entry entries[8];

	CALL(dev, device_config);
	CALL(named, device_config, .machine = 7);
	REFUSED(EBUSY, named, device_config, .machine = 8);
	REFUSED(EINVAL, named, device_config, .machine = 7, .device = FERRY_MAX_DEVICES);
	new_unmapped(dev, PAGE);
	new_unmapped(named, 2 * PAGE);

	MUST(unshare(CLONE_NEWNET));
	EXPECT_EQ(0, used_on(contained, 0));
	EXPECT_EQ(2 * PAGE, CALL(twin, device_config, .machine = 7).out_used);
	/* Each file has an entry for the host, and one for each device on which it has memory. */
	for (__u32 own = 0; own <= FERRY_LIST_OWN_MEMORY; own += FERRY_LIST_OWN_MEMORY) {
		EXPECT_EQ(own ? 3 : 1,
			  CALL(named, list, .flags = FERRY_LIST_SAME_MACHINE | own,
			       .kind = FERRY_LIST_MEMORY, .entry_size = sizeof(*entries),
			       .entries = POINTER(entries), .capacity = 8)
				  .out_count);
	}
	become(USER);
	EXPECT_EQ(0, CALL(dev, device_config, .machine = 7).out_used);
}

TEST_HARNESS_MAIN
