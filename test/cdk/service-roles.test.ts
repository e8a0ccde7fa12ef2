import { Template } from "aws-cdk-lib/assertions";
import { AccountPrincipal, Role as IamRole } from "aws-cdk-lib/aws-iam";
import { expect, test } from "vitest";
import { grantProvider } from "../../cdk/index.js";
import { settingsOf } from "../../lib/aws/deployment.js";
import { awsResource } from "../../lib/controllers/index.js";
import { serviceRoleArn } from "../../lib/index.js";
import { BOUNDARY } from "../support/aws-resources.js";
import { Pass, Role } from "../support/aws-schemas.js";
import { emptyStack, reader, synth, unhashed } from "./synth.js";

const APP = "arn:aws:iam::{account}:role/app";
const PSEUDO = { "AWS::Partition": "aws", "AWS::Region": "us-east-1", "AWS::AccountId": "111111111111" };
const refer = (id: string) => PSEUDO[id] ?? `<${unhashed(id)}>`;
const withHandlers = (type, write: string[], read: string[] = []) => ({
  ...type,
  handlers: { ...type.handlers, create: { permissions: write }, read: { permissions: read } },
});

const IAM_WRITES = ["CreateRole", "PutRolePolicy", "AttachRolePolicy", "UpdateAssumeRolePolicy"].map(
  (one) => `iam:${one}`,
);
const ESCAPES = [
  "DeleteRolePermissionsBoundary",
  "PutRolePermissionsBoundary",
  "CreatePolicyVersion",
  "CreateAccessKey",
  "*",
].map((one) => `iam:${one}`);
const greedy = withHandlers(
  Pass,
  [...IAM_WRITES, ...ESCAPES, "Iam:PassRole", "sts:AssumeRole", "*", "iam:CreateServiceLinkedRole", "S3:PutObject"],
  ["odd:GetPass", "odd:DeletePass", "iam:PassRole", "kms:Decrypt", "kms:CreateGrant"],
);

/** The statements of a provider's role, each as `action resource` and its boundary. */
const grantsOf = (provider, role: string): string[] =>
  provider.serviceRoles[role].permissions.flatMap(({ actions, resources, condition }) =>
    actions.flatMap((action) =>
      resources.map((arn) => [action, arn, condition?.StringEquals["iam:PermissionsBoundary"]].join(" ").trim()),
    ),
  );

test("an IAM type is refused without a boundary", () => {
  expect(() => awsResource(Role)).toThrow(/AWS::IAM::Role.*permissionsBoundary/);
  expect(() => awsResource(Role, { permissionsBoundary: "*" })).toThrow("permissionsBoundary");
});

test.each([
  [{ resource: ["arn:aws:odd:*:*:a"] }, '"resource" is not an option'],
  [{ resources: ["tenant-*"] }, "resources takes ARNs"],
  [{ resources: ["arn:aws:odd:{Region}:{account}:a"] }, "{Region}"],
  [{ passRoles: ["App"] }, "passRoles takes ARNs"],
])("the options %j are refused", (options, message) => {
  expect(() => awsResource(Pass, options)).toThrow(message);
});

test("no handler gets a way to more rights, unless an option bounds it", () => {
  const risky = (options) =>
    grantsOf(awsResource(greedy, options), "write").filter((one) => !/^(odd|kms|S3):/.test(one));
  const linked = "iam:CreateServiceLinkedRole arn:{partition}:iam::{account}:role/aws-service-role/*";
  expect(risky({})).toEqual([linked]);
  expect(risky({ permissionsBoundary: BOUNDARY, passRoles: [APP] }).sort()).toEqual(
    [
      ...IAM_WRITES.map((action) => `${action} * ${BOUNDARY}`),
      linked,
      `iam:PassRole ${APP}`,
      `sts:AssumeRole ${APP}`,
    ].sort(),
  );
});

test("the role of looks and plans only reads", () => {
  expect(grantsOf(awsResource(greedy, { passRoles: [APP] }), "read")).toEqual(["kms:Decrypt *", "odd:GetPass *"]);
});

test("the construct makes the roles that the provider passes, within IAM's limits, and keeps them from the plane", () => {
  const many = Array.from({ length: 600 }, (_, nth) => `service:DoSomethingOfALongName${nth}`);
  const providers = [
    awsResource(Role, { permissionsBoundary: BOUNDARY }),
    awsResource(withHandlers(Pass, [...many, "S3:PutObject"]), {
      regions: ["eu-west-1"],
      resources: ["arn:aws:odd:{region}:111111111111:*"],
    }),
  ];
  const configFile = "docs/examples/starter/levelset.config.ts";
  const { template } = synth(() => ({ config: { controllers: [], providers }, configFile }));
  const { all, deploymentOf, grantsOf } = reader(template.toJSON(), refer);

  const settings = settingsOf(deploymentOf("Target"));
  const passed = providers.flatMap(({ name }) =>
    ["write", "read"].map((role) => serviceRoleArn({ setting: (key) => settings[key] }, name, role)),
  );
  const roles = all("IAM::Role").filter(({ RoleName }) => RoleName);
  expect(roles.map(({ RoleName }) => `arn:aws:iam::111111111111:role/${RoleName}`)).toEqual(passed);
  expect(roles[0].RoleName.replace("us-east-1", "us-isof-south-1").length).toBeLessThanOrEqual(64);
  expect(roles[0].AssumeRolePolicyDocument.Statement[0].Principal).toEqual({ Service: "cloudformation.amazonaws.com" });
  expect(grantsOf("Target").filter((one) => /^(iam|service):/.test(one))).toEqual([
    `iam:PassRole ${settings.AWS_SERVICE_ROLE_PREFIX}*`,
  ]);

  const [inline, managed] = [all("IAM::Policy"), all("IAM::ManagedPolicy")];
  const size = ({ PolicyDocument }) => JSON.stringify(PolicyDocument).length;
  expect([Math.max(...inline.map(size)) < 10_240, Math.max(...managed.map(size)) < 6144]).toEqual([true, true]);
  const statements = [...inline, ...managed].flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  const granting = (action: string) => statements.filter(({ Action }) => [Action].flat().includes(action));
  expect(many.filter((action) => granting(action).length !== 1)).toEqual([]);
  expect(granting("s3:PutObject")[0].Resource).toEqual([
    "arn:aws:odd:us-east-1:111111111111:*",
    "arn:aws:odd:eu-west-1:111111111111:*",
  ]);
  expect(granting("iam:CreateRole")).toMatchObject([
    { Condition: { StringEquals: { "iam:PermissionsBoundary": "arn:aws:iam::111111111111:policy/Boundary" } } },
  ]);
  const own = expect.arrayContaining([
    "<PlaneTable>",
    "<PlaneTable>/*",
    "<PlaneTarget>",
    "<PlaneTarget>:*",
    "<PlaneTargetRole>",
    "<PlaneSchedule>",
    "arn:aws:events:us-east-1:111111111111:rule/test/*",
  ]);
  expect(granting("*")).toEqual(roles.map(() => ({ Effect: "Deny", Action: "*", Resource: own })));
});

test("a role in another account gets the same rights, under that account's boundary", () => {
  const stack = emptyStack();
  const role = new IamRole(stack, "Admin", { assumedBy: new AccountPrincipal("111111111111") });
  grantProvider(role, awsResource(Role, { permissionsBoundary: BOUNDARY, assumeRoles: ["arn:aws:iam::*:role/Admin"] }));
  const [{ PolicyDocument }] = reader(Template.fromStack(stack).toJSON(), refer).all("IAM::Policy");
  const conditions = (action: string) =>
    PolicyDocument.Statement.filter(({ Action }) => [Action].flat().includes(action)).map(({ Condition }) => Condition);
  expect(["cloudformation:CreateResource", "sts:AssumeRole", "iam:CreateRole"].map(conditions)).toEqual([
    [undefined],
    [],
    [{ StringEquals: { "iam:PermissionsBoundary": "arn:aws:iam::111111111111:policy/Boundary" } }],
  ]);
});
