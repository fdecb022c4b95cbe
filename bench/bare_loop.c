// bare_loop QPS BATCH: the least that a generator can do, on the null device alone. It posts one
// unchanging list of 64-byte WRITEs for half a second, and counts nothing.

#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kDepth = 128, kSignalEvery = 32, kMostQps = 1024, kPollBatch = 64 };

int main(int argc, char** argv) {
  const int qps = argc == 3 ? atoi(argv[1]) : 0;
  const int batch = argc == 3 ? atoi(argv[2]) : 0;
  if (qps < 1 || qps > kMostQps || batch < 1 || kSignalEvery % batch != 0) return 2;
  struct ibv_device** devices = ibv_get_device_list(NULL);
  if (!devices || !devices[0] || strcmp(ibv_get_device_name(devices[0]), "null0") != 0) return 3;
  struct ibv_context* context = ibv_open_device(devices[0]);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_cq* cq = ibv_create_cq(context, qps * kDepth, NULL, NULL, 0);
  static struct ibv_qp* queue[kMostQps];
  for (int i = 0; i < qps; ++i) {
    struct ibv_qp_init_attr shape = {.send_cq = cq, .recv_cq = cq, .cap.max_send_wr = kDepth};
    queue[i] = ibv_create_qp(pd, &shape);
  }

  struct ibv_sge sge = {.length = 64};
  struct ibv_send_wr list[kSignalEvery];
  for (int i = 0; i < kSignalEvery; ++i) {
    list[i] = (struct ibv_send_wr){.next = (i + 1) % batch == 0 ? NULL : &list[i + 1],
                                   .sg_list = &sge,
                                   .num_sge = 1,
                                   .opcode = IBV_WR_RDMA_WRITE,
                                   .send_flags = i == kSignalEvery - 1 ? IBV_SEND_SIGNALED : 0};
  }
  while (clock() < CLOCKS_PER_SEC / 2) {
    for (int turn = 0; turn < 8192; ++turn) {
      struct ibv_send_wr* refused;
      struct ibv_wc polled[kPollBatch];
      for (int i = 0; i < kDepth; i += batch) {
        if (ibv_post_send(queue[turn % qps], &list[i % kSignalEvery], &refused) != 0) return 1;
      }
      ibv_poll_cq(cq, kPollBatch, polled);
    }
  }
  return 0;
}
