import js from "@eslint/js";

const PARSES_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "createContextualFragment"];

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc checks this, and knows the browser's globals.
      "no-undef": "off",
      eqeqeq: "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...PARSES_MARKUP.map((property) => ({ property, message: "Names are only ever text." })),
      ],
    },
  },
  {
    ignores: ["eslint.config.js"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: [
            "ExportDefaultDeclaration",
            "ExportSpecifier",
            "ImportNamespaceSpecifier",
            "ImportExpression",
          ].join(),
          message: "cmake/bundle_web.cmake knows only named imports and exported declarations.",
        },
      ],
    },
  },
];
