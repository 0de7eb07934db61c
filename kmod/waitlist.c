// SPDX-License-Identifier: GPL-2.0-only
/* Setting up a waitlist, and taking a parked request back from whichever list it is on. */

#include "request.h"

void ferry_waitlist_init(struct ferry_waitlist *list)
{
	/* Waitlists share one lockdep class, so lockdep reports any two that nest. */
	spin_lock_init(&list->lock);
	INIT_LIST_HEAD(&list->requests);
	list->count = 0;
}

bool ferry_withdraw_if(struct ferry_request *request,
		       bool (*inspect)(struct ferry_request *request, void *data), void *data)
{
	struct ferry_waitlist *list;
	bool withdrawn = false;

	rcu_read_lock();
	/* Pairs with the store in ferry_park(). */
	list = smp_load_acquire(&request->parked_on);
	if (list) {
		spin_lock_irq(&list->lock);
		withdrawn = READ_ONCE(request->parked_on) == list && inspect(request, data);
		if (withdrawn)
			ferry_unpark(list, request);
		spin_unlock_irq(&list->lock);
	}
	rcu_read_unlock();
	return withdrawn;
}
