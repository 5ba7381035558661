// A Node client where Waybill would stand: it takes a GraphQL request, sends it to the
// simulator, and says whether the client reported success.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createAdminApiClient } from "@shopify/admin-api-client";
import Shopify from "shopify-api-node";

const [name, shopURL, accessToken] = process.argv.slice(2);
const apiVersion = "2026-10";

const clients = {
  "@shopify/admin-api-client"() {
    const client = createAdminApiClient({
      storeDomain: "shop.invalid",
      apiVersion,
      accessToken,
      retries: 3, // the most that it allows
      customFetchApi: (url, init) => fetch(shopURL + new URL(url).pathname, init),
    });
    return async (query) => {
      const { data, errors } = await client.request(query);
      if (errors) throw new Error(errors.message);
      return data;
    };
  },

  "shopify-api-node"() {
    // Its README advises 10 retries for concurrent requests, and says that autoLimit ignores GraphQL.
    const client = new Shopify({ shopName: "shop", apiVersion, accessToken, maxRetries: 10 });
    const { protocol, hostname, port } = new URL(shopURL);
    client.baseUrl = { protocol, hostname, port };
    return (query) => client.graphql(query);
  },
};

const send = clients[name]();

const server = createServer(async (request, response) => {
  const succeeded = await json(request)
    .then(({ query }) => send(query))
    .then((data) => Object.values(data).every(({ userErrors }) => userErrors.length === 0))
    .catch(() => false);
  response.setHeader("Waybill-State", succeeded ? "done" : "failed").end();
});
server.keepAliveTimeout = 0; // closing an idle connection could cut off a call
server.listen(0, "127.0.0.1", () => console.error(`msg=listening address=127.0.0.1:${server.address().port}`));
