repo:
  namespace: shmcoll
  api: v2.0
