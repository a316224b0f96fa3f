import js from "@eslint/js";

export default [
    js.configs.recommended,
    {
        rules: {
            // tsc knows the browser's globals, and checks every name.
            "no-undef": "off",
            eqeqeq: "error",
            "no-eval": "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
                    property,
                    message: "Names from a profile must stay text: build elements with dom.js.",
                })),
            ],
        },
    },
];
