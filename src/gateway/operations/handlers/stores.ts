import type { Handlers } from "../services.ts";

export const storeHandlers = {
  drainStore: async ({ services, parameters }) => ({ moves: await services.storeOperations.drain(parameters.store) }),
  removeStore: ({ services, parameters }) => services.storeOperations.remove(parameters.store),
  rebalanceStores: async ({ services }) => ({ moves: await services.storeOperations.rebalance() }),
  cancelStoreMoves: async ({ services }) => ({ moves: await services.storeOperations.cancel() }),
  acceptContainerLoss: ({ services, parameters }) => services.storeOperations.acceptLoss(parameters.container),
} satisfies Partial<Handlers>;
