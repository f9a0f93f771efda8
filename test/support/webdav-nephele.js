// Nephele on loopback, as a process of its own: webdav-nephele.js FOLDER PORT [AUTHORIZATION]
import FileSystemAdapter from '@nephele/adapter-file-system';
import express from 'express';
import nephele, { UnauthorizedError } from 'nephele';

const [root, port, authorization] = process.argv.slice(2);

const authenticator = {
  async authenticate(request) {
    if (authorization && request.get('Authorization') !== authorization)
      throw new UnauthorizedError('Wrong or missing credentials.');
    return { username: 'tester' };
  },
  async cleanAuthentication() {},
};

express()
  .use('/dav', nephele({ adapter: new FileSystemAdapter({ root }), authenticator }))
  .listen(Number(port), '127.0.0.1');
