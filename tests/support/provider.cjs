// node provider.cjs PORT REDIRECT_URI SECRET: oidc-provider on loopback. Its own login form takes any password.
const [port, redirect, secret] = process.argv.slice(2);
const groups = { "viewer-1": ["risk"], "analyst-1": ["risk", "credit-analysts"], "seller-1": ["sales"] };

import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const provider = new Provider(`http://localhost:${port}`, {
    clients: [{ client_id: "spillover", client_secret: secret, redirect_uris: [redirect] }],
    claims: { profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, preferred_username: id, email: `${id}@bank.example`, groups: groups[id] }),
    }),
  });
  // Its pages would fetch a font from outside, and an icon that it lacks.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*?\);/, "");
    if (context.path === "/favicon.ico") context.status = 204;
  });
  provider.listen(port, "127.0.0.1");
});
