// SPDX-License-Identifier: GPL-2.0-only
/* The fuzzer's end of a meeting's lines. */
#include <poll.h>

#include "hosts/socket.h"

#include "fuzz.h"

struct key fuzz_key;
struct shim_interface own_interface;
int root_listener;
uint16_t root_port;
static uint16_t door_port;

void open_fuzzer_ports(void)
{
	const char *addresses = getenv("FERRY_HOSTS");
	char ip[INET6_ADDRSTRLEN] = "";

	MUST(addresses && sscanf(addresses, "%15[0-9.]", ip) == 1);
	MUST(shim_interface_of(ip, &own_interface));
	OK(key_from_secret(FUZZ_SECRET, &fuzz_key));
	root_listener = socket_listen(ip, 0);
	root_port = socket_name(root_listener, NULL);
	door_port = socket_name(socket_listen(ip, 0), NULL);
	MUST(root_port && door_port);
}

/* A damaged card may name any address, and the library is to call only the fuzzer. */
int real_connect(const char *ip, uint16_t port) __asm__("__real_socket_connect");
int fenced_connect(const char *ip, uint16_t port) __asm__("__wrap_socket_connect");

int fenced_connect(const char *ip, uint16_t port)
{
	if (strcmp(ip, own_interface.ip) != 0 || (port != root_port && port != door_port))
		return -ENETUNREACH;
	return real_connect(ip, port);
}

void append_card(struct bytes *bytes, uint64_t host, uint64_t note)
{
	static const char address[] = "nowhere";
	struct card card = { .host = host,
			     .note = note,
			     .pid = (int32_t)(100 + bytes->count),
			     .door = door_port,
			     .address_bytes = sizeof(address),
			     .name = "imaginary" };

	memcpy(card.ip, own_interface.ip, sizeof(own_interface.ip));
	append(bytes, &card, sizeof(card));
	append(bytes, address, sizeof(address));
}

int await_frame(struct line *line, struct frame *frame)
{
	int err;

	while ((err = line_receive(line, SHIM_MAX_RANKS + sizeof(struct bytes), frame)) == -EAGAIN)
		poll(&(struct pollfd){ .fd = line->fd, .events = POLLIN }, 1, -1);
	return err;
}

/* Lets line_send() write into a pair of sockets, to get at the whole frame. */
static void prove_frame(struct line *line, enum frame_kind kind, const struct bytes *body,
			struct bytes *frame)
{
	int ends[2], fd = line->fd;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	line->fd = ends[0];
	line_send(line, kind, body->at, body->count);
	line->fd = fd;
	frame->count = read(ends[1], frame->at, sizeof(frame->at));
	close(ends[0]);
	close(ends[1]);
}

void send_frame(uint64_t *random, uint32_t odds, struct line *line, enum frame_kind kind,
		struct bytes *body)
{
	struct bytes frame;

	switch (odds && one_in(random, odds) ? 1 + below(random, 8) : 0) {
	case 0:
		break;
	case 1:
		prove_frame(line, kind, body, &frame);
		damage(random, &frame, 0);
		send(line->fd, frame.at, frame.count, MSG_NOSIGNAL);
		return;
	case 2:
		kind = below(random, FRAME_REFUSAL + 2);
		break;
	case 3:
		line_send(line, kind, body->at, body->count);
		break;
	default:
		damage(random, body, 0);
	}
	line_send(line, kind, body->at, body->count);
}
