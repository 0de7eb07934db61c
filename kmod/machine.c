// SPDX-License-Identifier: GPL-2.0-only
/*
 * Machines: the sets of devices that a job's processes share, and the memory of each device.
 *
 * Only the driver can keep this ledger, because processes die without notice and pages outlive
 * their handles. The user's machines_lock guards all of it.
 */

#include <linux/nospec.h>

#include "private.h"

struct ferry_ledger {
	u64 used;
	u64 capacity;
	/* How many open files have set @capacity. It is zero if none has. */
	unsigned int setters;
};

struct ferry_machine {
	struct list_head node;
	struct ferry_user *user;
	/* Each open file on it has a reference, and so has each buffer that it counts. */
	unsigned long refs;
	/* One of these is zero. The other tells it from the user's other machines. */
	u64 name;
	u64 network;
	struct ferry_ledger devices[FERRY_MAX_DEVICES];
};

static void put_and_unlock(struct ferry_machine *machine)
	__releases(&machine->user->machines_lock)
{
	struct ferry_user *user = machine->user;
	bool last = !--machine->refs;

	if (last)
		list_del(&machine->node);
	spin_unlock(&user->machines_lock);
	if (last) {
		kfree(machine);
		ferry_user_put(user);
	}
}

struct ferry_machine *ferry_machine_charge(struct ferry_client *client, u32 device,
					   unsigned long pages)
{
	struct ferry_machine *machine;

	if (device == FERRY_DEVICE_HOST)
		return NULL;
	spin_lock(&client->user->machines_lock);
	machine = client->machine;
	if (machine) {
		struct ferry_ledger *ledger =
			&machine->devices[array_index_nospec(device, FERRY_MAX_DEVICES)];
		u64 used = ledger->used + ((u64)pages << PAGE_SHIFT);

		if (test_bit(device, client->limited_devices) && used > ledger->capacity) {
			machine = ERR_PTR(-ENOSPC);
		} else {
			ledger->used = used;
			machine->refs++;
		}
	}
	spin_unlock(&client->user->machines_lock);
	return machine;
}

void ferry_machine_refund(struct ferry_machine *machine, u32 device, unsigned long pages)
{
	if (!machine)
		return;
	spin_lock(&machine->user->machines_lock);
	machine->devices[device].used -= (u64)pages << PAGE_SHIFT;
	put_and_unlock(machine);
}

void ferry_machine_leave(struct ferry_client *client)
{
	struct ferry_machine *machine = client->machine;
	unsigned int device;

	if (!machine)
		return;
	spin_lock(&machine->user->machines_lock);
	for_each_set_bit(device, client->limited_devices, FERRY_MAX_DEVICES)
		if (!--machine->devices[device].setters)
			machine->devices[device].capacity = 0;
	WRITE_ONCE(client->machine, NULL);
	put_and_unlock(machine);
}

static struct ferry_machine *find_machine(struct ferry_user *user, u64 name, u64 network)
{
	struct ferry_machine *machine;

	lockdep_assert_held(&user->machines_lock);
	list_for_each_entry(machine, &user->machines, node)
		if (machine->name == name && machine->network == network)
			return machine;
	return NULL;
}

static int join_machine(struct ferry_client *client, u64 name)
{
	struct ferry_machine *fresh = kzalloc(sizeof(*fresh), FERRY_GFP), *machine;
	u64 network = name ? 0 : ferry_current_network();
	struct ferry_user *user = client->user;

	if (!fresh)
		return -ENOMEM;
	spin_lock(&user->machines_lock);
	if (!client->machine) {
		machine = find_machine(user, name, network);
		if (!machine) {
			swap(machine, fresh);
			machine->user = user;
			kref_get(&user->kref);
			machine->name = name;
			machine->network = network;
			list_add(&machine->node, &user->machines);
		}
		machine->refs++;
		WRITE_ONCE(client->machine, machine);
	}
	spin_unlock(&user->machines_lock);
	kfree(fresh);
	return 0;
}

static int configure_device(struct ferry_client *client, struct ferry_device_config *args)
{
	struct ferry_ledger *ledger =
		&client->machine->devices[array_index_nospec(args->device, FERRY_MAX_DEVICES)];

	lockdep_assert_held(&client->user->machines_lock);
	if (client->machine->name != args->machine)
		return -EBUSY;
	args->out_used = ledger->used;
	args->out_capacity = ledger->capacity ?: args->capacity;
	if (!args->capacity)
		return 0;
	if (args->capacity != args->out_capacity)
		return -EBADE;
	ledger->capacity = args->capacity;
	ledger->setters += !__test_and_set_bit(args->device, client->limited_devices);
	return 0;
}

int ferry_ioctl_device_config(struct ferry_call *call)
{
	struct ferry_device_config *args = call->args;
	struct ferry_client *client = call->client;
	int ret;

	if (args->reserved || args->device >= FERRY_MAX_DEVICES)
		return -EINVAL;
	ret = READ_ONCE(client->machine) ? 0 : join_machine(client, args->machine);
	if (ret)
		return ret;
	/* What the caller has freed must not count as used. */
	ferry_flush_releases();
	spin_lock(&client->user->machines_lock);
	ret = configure_device(client, args);
	spin_unlock(&client->user->machines_lock);
	return ret;
}
