// Checks each request that the tests logged against GitHub's OpenAPI description.
const assert = require("node:assert");
const fs = require("node:fs");
const path = require("node:path");
const Ajv = require("ajv");

const description = path.join(process.env.NODE_PATH, "@octokit/openapi/generated/api.github.com.deref.json");
const { paths } = JSON.parse(fs.readFileSync(description, "utf8"));
const ajv = new Ajv({ strict: false, coerceTypes: true, validateFormats: false });
const operations = new Set();

// Where two templates fit, the one with fewer variables is meant.
const variables = (template) => template.split("{").length;
const templates = Object.keys(paths).sort((a, b) => variables(a) - variables(b));
const pattern = (template) => new RegExp(`^${template.replace(/\{[^}]+\}/g, "[^/]+")}$`);

for (const line of new Set(fs.readFileSync(process.argv[2], "utf8").trim().split("\n"))) {
  const { method, url, body } = JSON.parse(line);
  const [route, query] = url.split("?");
  const operation = paths[templates.find((template) => pattern(template).test(route))]?.[method.toLowerCase()];
  assert(operation, `${method} ${route} is not in the description`);
  for (const [name, value] of new URLSearchParams(query)) {
    const parameter = operation.parameters.find((known) => known.in === "query" && known.name === name);
    assert(parameter && ajv.validate(parameter.schema, value), `${method} ${route} takes no ${name}=${value}`);
  }
  const schema = operation.requestBody?.content["application/json"].schema;
  assert(schema ? ajv.validate({ ...schema, additionalProperties: false }, body) : body === null, `${method} ${route}: ${ajv.errorsText()}`);
  operations.add(operation.operationId);
}
assert.strictEqual(operations.size, 5, "the tests should make each of the Action's requests");
console.log(`requests agree with the description: ${[...operations].join(", ")}`);
