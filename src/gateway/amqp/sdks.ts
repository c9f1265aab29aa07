/** The SDKs that need something of their own, by how the `product` of their connections begins. */
const PRODUCTS = {
  dotnet: "Messaging.ServiceBus",
  retiredDotnet: "Microsoft.Azure.ServiceBus",
  javascript: "MSJSClient",
  python: "azsdk-python",
} as const;

export type Sdk = keyof typeof PRODUCTS;

export function sdkOf(product: string | null): Sdk | null {
  return (Object.keys(PRODUCTS) as Sdk[]).find((sdk) => product?.startsWith(PRODUCTS[sdk])) ?? null;
}
