/* What the command says of explain, which runs as a program of its own. */
#ifndef SHMCOLL_TOOLS_CLI_EXPLAIN_H
#define SHMCOLL_TOOLS_CLI_EXPLAIN_H

#define CLI_EXPLAIN_SUMMARY "Name the algorithm for a call, and count what it costs"

#endif
