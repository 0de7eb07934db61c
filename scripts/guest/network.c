// SPDX-License-Identifier: MIT
/* The guest's network: loopback, and an interface that leads nowhere or to the other hosts. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "init.h"

#define ADDRESS "10.0.2.15"
#define OWN_HOSTS "/run/ferry/hosts"

static bool dummy_is_eth0;

static void configure(int fd, unsigned long command, struct ifreq request)
{
	if (ioctl(fd, command, &request))
		fail("cannot set up the interface %s: %m", request.ifr_name);
}

static struct ifreq with_address(const char *text)
{
	struct ifreq request = { .ifr_name = "eth0" };
	struct sockaddr_in *address = (struct sockaddr_in *)&request.ifr_addr;

	address->sin_family = AF_INET;
	inet_pton(AF_INET, text, &address->sin_addr);
	return request;
}

/*
 * Transfer libraries name themselves by the first interface that is not loopback. Its network has
 * no other address, so whatever tries to get out fails at once.
 */
void network_start(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	configure(fd, SIOCSIFFLAGS, (struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP });
	/* A kernel of the user's own may lack the driver, and the LAN's card may be there already. */
	dummy_is_eth0 = if_nametoindex("dummy0") && !if_nametoindex("eth0");
	if (dummy_is_eth0) {
		configure(fd, SIOCSIFNAME,
			  (struct ifreq){ .ifr_name = "dummy0", .ifr_newname = "eth0" });
		configure(fd, SIOCSIFADDR, with_address(ADDRESS));
		configure(fd, SIOCSIFNETMASK, with_address("255.255.255.255"));
		configure(fd, SIOCSIFFLAGS,
			  (struct ifreq){ .ifr_name = "eth0", .ifr_flags = IFF_UP | IFF_NOARP });
	}
	close(fd);
}

void network_drop_dummy(void)
{
	int fd;

	/* A driver that is built in cannot be removed, so its interface only steps aside. */
	if (!syscall(SYS_delete_module, "dummy", O_NONBLOCK) || !dummy_is_eth0)
		return;
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	configure(fd, SIOCSIFFLAGS, (struct ifreq){ .ifr_name = "eth0" });
	configure(fd, SIOCSIFNAME, (struct ifreq){ .ifr_name = "eth0", .ifr_newname = "dummy0" });
	close(fd);
}

void network_join_lan(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (!if_nametoindex("eth0"))
		fail("--hosts needs a kernel with the driver virtio_net");
	/* An IPv6 address would appear a second into the command, and change what it finds. */
	if (!access("/proc/sys/net/ipv6", F_OK))
		write_file("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1");
	configure(fd, SIOCSIFADDR, with_address(job_value("address")));
	configure(fd, SIOCSIFNETMASK, with_address("255.255.255.0"));
	configure(fd, SIOCSIFFLAGS,
		  (struct ifreq){ .ifr_name = "eth0",
				  .ifr_flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST });
	close(fd);
}

/* The resolver returns every address that a name has, and sorts loopback first. */
static void copy_without_name(char *line, const char *name, FILE *to)
{
	for (char *word = strtok(line, " \t\r\n"); word; word = strtok(NULL, " \t\r\n"))
		if (strcasecmp(word, name))
			fprintf(to, "%s ", word);
	fputc('\n', to);
}

/* Programs bind to the address of the machine's name, and the host's is not one of the guest's. */
void network_take_name(const char *name)
{
	char *line = NULL;
	FILE *theirs, *ours;
	size_t size = 0;

	if (!strcasecmp(name, "localhost"))
		return;
	theirs = fopen("/etc/hosts", "r");
	if (!theirs)
		return;
	ours = fopen(OWN_HOSTS, "w");
	if (!ours)
		fail("cannot create " OWN_HOSTS ": %m");
	if (in_cluster())
		fputs(job_value("host_names"), ours);
	else
		fprintf(ours, "%s %s\n", if_nametoindex("eth0") ? ADDRESS : "127.0.0.1", name);
	while (getline(&line, &size, theirs) > 0)
		copy_without_name(line, name, ours);
	free(line);
	fclose(theirs);
	if (fclose(ours) || mount(OWN_HOSTS, "/etc/hosts", NULL, MS_BIND, NULL))
		fail("cannot replace /etc/hosts: %m");
}
