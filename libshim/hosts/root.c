// SPDX-License-Identifier: MIT
/*
 * The root's port and its thread, which exist while this process has an agenda. Anybody may
 * connect, so a *stranger*, who has proved no key yet, gets a small buffer and is never waited for.
 */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/fork.h"
#include "core/base/thread.h"
#include "hosts/meeting.h"
#include "hosts/socket.h"

/* Beyond this, the oldest is dropped. If that was a rank, it comes again. */
#define MAX_STRANGERS 128
#define ACCEPTS_PER_ROUND 16
#define NEWS_MS 250
/* Ranks get so long to read their last frame, once the root wants to close. */
#define LINGER_NS (5 * NSEC_PER_SEC)

enum {
	POLL_BELL,
	POLL_LISTENER,
	POLL_VISITORS
};

/* It guards all that follows, and all agendas and visitors. Nothing is taken under it. */
static SHIM_PER_PROCESS pthread_mutex_t root_lock = PTHREAD_MUTEX_INITIALIZER;
static SHIM_PER_PROCESS pthread_cond_t root_closed = PTHREAD_COND_INITIALIZER;
static SHIM_PER_PROCESS LIST_HEAD(, agenda) agendas;
static SHIM_PER_PROCESS LIST_HEAD(, visitor) visitors; /* The newest is first. */
static SHIM_PER_PROCESS struct shim_root place;
static SHIM_PER_PROCESS int listener = -1, bell = -1;

static void drop(struct visitor *visitor)
{
	LIST_REMOVE(visitor, link);
	line_close(&visitor->line);
	free((void *)visitor->card.at);
	free(visitor);
}

/* Returns false unless there are more than @allowed strangers, of whom it then drops the oldest. */
static bool drop_stranger(uint32_t allowed)
{
	struct visitor *visitor, *oldest = NULL;
	uint32_t count = 0;

	LIST_FOREACH(visitor, &visitors, link) {
		if (!visitor->agenda && !visitor->dismissed) {
			oldest = visitor;
			count++;
		}
	}
	if (count > allowed)
		drop(oldest);
	return count > allowed;
}

static void run_out_of_descriptors(void)
{
	struct agenda *agenda;

	if (drop_stranger(0))
		return;
	shim_set_cause(
		"the root needs a descriptor for each rank, and has run out; raise \"ulimit -n\" there");
	LIST_FOREACH(agenda, &agendas, link) {
		if (agenda->spans)
			agenda_refuse_all(agenda, EMFILE);
	}
	/* The port stays readable, so the thread would spin. */
	shim_cond_wait(&root_closed, &root_lock, shim_deadline_ms(NEWS_MS));
}

static void accept_strangers(void)
{
	for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
		int fd = socket_accept(listener);
		struct visitor *visitor = fd < 0 ? NULL : calloc(1, sizeof(*visitor));

		if (fd == -EMFILE || fd == -ENFILE)
			run_out_of_descriptors();
		if (!visitor) {
			socket_close(&fd);
			return;
		}
		line_open(&visitor->line, fd, AT_ROOT);
		line_send(&visitor->line, FRAME_CHALLENGE, visitor->line.nonces[AT_ROOT],
			  NONCE_BYTES);
		LIST_INSERT_HEAD(&visitors, visitor, link);
		drop_stranger(MAX_STRANGERS);
	}
}

static bool admit(struct visitor *visitor, struct frame *frame)
{
	struct agenda *agenda;

	if (frame->header.kind != FRAME_HELLO || !read_hello(&frame->body, &visitor->hello))
		return false;
	memcpy(visitor->line.nonces[AT_RANK], visitor->hello.nonce, NONCE_BYTES);
	LIST_FOREACH(agenda, &agendas, link) {
		if (!agenda->ended && line_check_proof(&visitor->line, frame, &agenda->key)) {
			agenda_admit(agenda, visitor);
			return true;
		}
	}
	return false;
}

static void hear(struct visitor *visitor)
{
	struct line *line = &visitor->line;
	size_t limit = visitor->agenda ? sizeof(struct card) + MAX_ADDRESS_BYTES :
					 sizeof(struct hello);
	struct frame frame;
	int err = line_receive(line, limit, &frame);

	if (err == -EAGAIN || (!err && !visitor->agenda && admit(visitor, &frame)))
		return;
	if (!err && visitor->agenda && line_check_proof(line, &frame, &line->key))
		agenda_hear(visitor, &frame);
	else
		agenda_lose(visitor, FERRY_RANK_DIED);
}

/* Only this thread changes the list of visitors, so @polled has them in its order. */
static void serve_visitors(const struct pollfd *polled, size_t count)
{
	struct visitor *visitor = LIST_FIRST(&visitors), *next;

	for (size_t i = POLL_VISITORS; i < count; i++, visitor = LIST_NEXT(visitor, link)) {
		if (polled[i].revents && !visitor->dismissed)
			hear(visitor);
	}
	for (visitor = LIST_FIRST(&visitors); visitor; visitor = next) {
		next = LIST_NEXT(visitor, link);
		if (line_flush(&visitor->line) && visitor->dismissed)
			drop(visitor);
	}
}

static void tend_agendas(bool spread_news)
{
	for (struct agenda *agenda = LIST_FIRST(&agendas), *next; agenda; agenda = next) {
		next = LIST_NEXT(agenda, link);
		if (spread_news)
			agenda_spread_news(agenda);
		if (!agenda->ended)
			continue;
		agenda_cancel(agenda);
		LIST_REMOVE(agenda, link);
		free(agenda);
	}
}

typedef SHIM_ARRAY(struct pollfd) poll_list;

static void add_poll(poll_list *polled, int fd, short events)
{
	struct pollfd *entry = shim_array_add(polled);

	if (entry)
		*entry = (struct pollfd){ .fd = fd, .events = events };
}

static void serve_one_round(poll_list *polled)
{
	const struct visitor *visitor;

	polled->count = 0;
	add_poll(polled, bell, POLLIN);
	add_poll(polled, listener, POLLIN);
	LIST_FOREACH(visitor, &visitors, link)
		add_poll(polled, visitor->line.fd,
			 (visitor->dismissed ? 0 : POLLIN) |
				 (visitor->line.output.count ? POLLOUT : 0));
	pthread_mutex_unlock(&root_lock);
	poll(polled->at, polled->count, LIST_EMPTY(&visitors) ? -1 : NEWS_MS);
	pthread_mutex_lock(&root_lock);

	eventfd_read(bell, &(eventfd_t){ 0 });
	serve_visitors(polled->at, polled->count);
	accept_strangers();
}

static bool is_writing(void)
{
	const struct visitor *visitor;

	LIST_FOREACH(visitor, &visitors, link) {
		if (visitor->line.output.count)
			return true;
	}
	return false;
}

static void close_port(void)
{
	socket_close(&listener);
	if (bell >= 0)
		close(bell);
	bell = -1;
}

static void *serve(void *unused SHIM_UNUSED)
{
	SHIM_LOCKED(&root_lock);
	uint64_t next_news = 0, last_needed = shim_now();
	poll_list polled = { 0 };

	while (!LIST_EMPTY(&agendas) || (is_writing() && shim_now() < last_needed + LINGER_NS)) {
		bool news_is_due;

		serve_one_round(&polled);
		if (!LIST_EMPTY(&agendas))
			last_needed = shim_now();
		news_is_due = shim_now() >= next_news;
		if (news_is_due)
			next_news = shim_deadline_ms(NEWS_MS);
		tend_agendas(news_is_due);
	}
	free(polled.at);
	while (!LIST_EMPTY(&visitors))
		drop(LIST_FIRST(&visitors));
	close_port();
	pthread_cond_broadcast(&root_closed);
	return NULL;
}

static int open_port(const struct shim_root *root)
{
	uint32_t last = root->port + root->port_count - 1;
	int err;

	place = *root;
	place.port_count = 1;
	while ((listener = socket_listen(place.ip, place.port)) == -EADDRINUSE && place.port < last)
		place.port++;
	if (listener < 0)
		return shim_fail(listener, "none of the ports %u to %u of %s can be opened: %s",
				 root->port, last, root->ip, strerror(-listener));
	bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	err = bell < 0 ? shim_fail(-errno, "eventfd: %m") :
			 shim_thread_start("ferry-root", serve, NULL);
	if (err)
		close_port();
	return err;
}

int root_listen(struct shim_root *root, const char *secret, bool once)
{
	struct agenda *agenda = calloc(1, sizeof(*agenda));
	int err = agenda ? key_from_secret(secret, &agenda->key) : shim_no_memory();
	SHIM_LOCKED(&root_lock);

	if (!err && listener < 0)
		err = open_port(root);
	else if (!err && strcmp(root->ip, place.ip) != 0)
		err = shim_fail(-EADDRINUSE, "this process already listens on %s", place.ip);
	if (err) {
		free(agenda);
		return err;
	}
	agenda->once = once;
	LIST_INSERT_HEAD(&agendas, agenda, link);
	*root = place;
	return 0;
}

static bool is_needed(void)
{
	const struct agenda *agenda;

	LIST_FOREACH(agenda, &agendas, link) {
		if (!agenda->ended)
			return true;
	}
	return false;
}

void root_forget(const struct key *key, bool once)
{
	SHIM_LOCKED(&root_lock);
	struct agenda *agenda;

	LIST_FOREACH(agenda, &agendas, link) {
		if (agenda->once == once && !memcmp(&agenda->key, key, sizeof(*key)))
			agenda->ended |= agenda->once || !agenda->has_spanned;
	}
	if (listener >= 0)
		eventfd_write(bell, 1);
	while (listener >= 0 && !is_needed())
		shim_cond_wait(&root_closed, &root_lock, shim_deadline_ms(NEWS_MS));
}
