# The engine. A folder uses only those before it.
engine_sources = src/util/atomic.h src/util/common.h src/util/error.c src/util/error.h \
	src/util/text.c src/util/text.h
engine_sources += src/config/lines.c src/config/lines.h src/config/operations.h src/config/setting_info.c src/config/settings.c \
	src/config/settings.def src/config/settings.h src/config/site_file.c \
	src/config/tuning.c src/config/tuning.h \
	src/config/tuning_file.c
engine_sources += src/kernel/combine.c src/kernel/copy.c src/kernel/copy.h src/kernel/half.h \
	src/kernel/probe.h src/kernel/reduce.c src/kernel/reduce.h src/kernel/reduce_loops.h src/kernel/types.def
engine_sources += src/sys/arena.c src/sys/arena.h src/sys/remote.c \
	src/sys/cpus.c src/sys/cpus.h src/sys/ledger.c \
	src/sys/names.c src/sys/pool.c src/sys/pool.h src/sys/process.c src/sys/process.h src/sys/quota.c src/sys/region.c \
	src/sys/region.h src/sys/rendezvous.c src/sys/rendezvous.h src/sys/segment.c \
	src/sys/segment.h
engine_sources += src/topo/forest.c src/topo/hierarchy.c src/topo/hierarchy.h \
	src/topo/machine.h src/topo/peers.c src/topo/peers.h src/topo/place.c \
	src/topo/slice_trees.c src/topo/tree.c
engine_sources += src/transport/batch.h src/transport/cells.c src/transport/cells.h \
	src/transport/channel.c src/transport/channel.h src/transport/lines.h src/transport/ring.c \
	src/transport/ring.h src/transport/seqlock.h src/transport/signature.h src/transport/step.h \
	src/transport/stream.h src/transport/wait.c src/transport/wait.h
engine_sources += src/team/agree.c src/team/agree.h src/team/arrival.c src/team/bulk.c src/team/control.c \
	src/team/directory.c src/team/directory.h src/team/hang.c src/team/pooled.c src/team/scratch.c \
	src/team/job.c src/team/node.c src/team/team.c \
	src/team/team.h src/team/watchdog.c src/team/watchdog.h
engine_sources += src/coll/arguments.c src/coll/blocking.c src/coll/call.c src/coll/call.h \
	src/coll/check.c src/coll/fast_path.h src/coll/lengths.c src/coll/ops.def src/coll/pack.c \
	src/coll/pack.h src/coll/progress.c src/coll/request.c src/coll/request.h src/coll/select.c \
	src/coll/neighbors.c src/coll/neighbors.h src/coll/reach.c src/coll/sparse.c src/coll/sparse.h \
	src/coll/sparse_receive.c src/coll/sparse_send.c src/coll/team_state.c src/coll/transfer.c
engine_sources += src/coll/alg/algs.def src/coll/alg/algs.h src/coll/alg/batched.c \
	src/coll/alg/direct.c \
	src/coll/alg/doubling.c src/coll/alg/exchange.c src/coll/alg/fold.c src/coll/alg/lines.c \
	src/coll/alg/pipeline.c src/coll/alg/relayed.c src/coll/alg/relayed_alltoall.c \
	src/coll/alg/relayed_rooted.c src/coll/alg/release_gather.c src/coll/alg/sliced.c \
	src/coll/alg/striped.c
engine_sources += src/rma/auxiliary.c src/rma/auxiliary.h src/rma/board.c src/rma/signals.c
