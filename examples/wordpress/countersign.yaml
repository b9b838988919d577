# yaml-language-server: $schema=../../countersign.schema.json
policies:
  post: { rule: first, roles: [copy] }

destinations:
  blog:
    type: module
    path: ./destination.ts
    options:
      url: https://blog.example
      user: editor
    secrets:
      password: ${WORDPRESS_APPLICATION_PASSWORD}

operations:
  publish: { policy: post, destination: blog }
