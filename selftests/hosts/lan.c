// SPDX-License-Identifier: GPL-2.0-only
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <time.h>

#include "lan.h"

#define RECORDER_BYTES (64 << 20)
#define CUT_SECONDS (CUT_NOTICED + 0.5)

double cluster_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

uint64_t bytes_sent_on_lan(void)
{
	int file = open("/sys/class/net/eth0/statistics/tx_bytes", O_RDONLY);
	char text[32] = "";

	MUST(read(file, text, sizeof(text) - 1) > 0);
	close(file);
	return strtoull(text, NULL, 10);
}

int start_recording(void)
{
	const struct sockaddr_ll address = { .sll_family = AF_PACKET,
					     .sll_protocol = htons(ETH_P_ALL),
					     .sll_ifindex = (int)if_nametoindex("eth0") };
	int recorder = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK, 0), room = RECORDER_BYTES;

	OK(setsockopt(recorder, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	OK(bind(recorder, (const struct sockaddr *)&address, sizeof(address)));
	return recorder;
}

static void add_packet(struct recording *recording, const char *data, size_t bytes)
{
	recording->data = realloc(recording->data, recording->bytes + bytes + 1);
	MUST(recording->data);
	memcpy(recording->data + recording->bytes, data, bytes);
	recording->bytes += bytes;
	recording->packets++;
}

/* Each host checks now and then that the others are still where they were. */
static bool is_arp_for_a_host(const char *packet)
{
	const size_t target_offset =
		sizeof(struct arphdr) + 2 * (size_t)ETH_ALEN + sizeof(in_addr_t);
	in_addr_t target;

	memcpy(&target, packet + target_offset, sizeof(target));
	for (uint32_t host = 0; host < host_count(); host++) {
		if (target == inet_addr(host_address(host)))
			return true;
	}
	return false;
}

void stop_recording(const struct rank *rank, int recorder, struct recording *job,
		    struct recording *launcher)
{
	static _Alignas(struct iphdr) char packet[1 << 17];
	const struct iphdr *ip = (const struct iphdr *)packet;
	struct sockaddr_ll from = { 0 };
	socklen_t length = sizeof(from);
	struct tpacket_stats statistics;
	ssize_t bytes;

	*job = *launcher = (struct recording){ 0 };
	while ((bytes = recvfrom(recorder, packet, sizeof(packet), 0, (struct sockaddr *)&from,
				 &length)) > 0) {
		if (from.sll_protocol == htons(ETH_P_IP) && ip->protocol == IPPROTO_TCP) {
			const struct tcphdr *tcp =
				(const void *)((const uint32_t *)packet + ip->ihl);
			const char *payload = (const char *)((const uint32_t *)tcp + tcp->doff);
			bool is_ours = is_launcher_port(rank, ntohs(tcp->source)) ||
				       is_launcher_port(rank, ntohs(tcp->dest));

			add_packet(is_ours ? launcher : job, payload, packet + bytes - payload);
		} else if (from.sll_protocol != htons(ETH_P_ARP) || !is_arp_for_a_host(packet)) {
			add_packet(job, packet, bytes);
		}
	}
	length = sizeof(statistics);
	OK(getsockopt(recorder, SOL_PACKET, PACKET_STATISTICS, &statistics, &length));
	MUST_EQ(0, statistics.tp_drops);
	close(recorder);
}

/* This is what "ip link set eth0" does, without the time that an exec() takes. */
static void set_link(bool up)
{
	struct ifreq request = { .ifr_name = "eth0" };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	OK(ioctl(fd, SIOCGIFFLAGS, &request));
	request.ifr_flags = (short)(up ? request.ifr_flags | IFF_UP : request.ifr_flags & ~IFF_UP);
	OK(ioctl(fd, SIOCSIFFLAGS, &request));
	close(fd);
}

const volatile double *cut_link(double delay)
{
	double *when = mmap(NULL, sizeof(*when), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			    -1, 0);
	pid_t child;

	MUST(when != MAP_FAILED);
	child = fork();
	MUST(child >= 0);
	if (child)
		return when;
	setsid();
	closefrom(STDERR_FILENO + 1);
	usleep((useconds_t)(delay * 1e6));
	set_link(false);
	*when = cluster_time();
	usleep((useconds_t)(CUT_SECONDS * 1e6));
	set_link(true);
	_exit(0);
}
