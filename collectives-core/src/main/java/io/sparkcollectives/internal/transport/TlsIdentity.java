package io.sparkcollectives.internal.transport;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.Signature;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.HexFormat;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/**
 * A key and a self-signed certificate that the driver makes and all ranks share. It is the only
 * certificate that they trust. The JDK has neither pre-shared keys nor a way to issue certificates,
 * and Spark ships no library for it, so the few fields are encoded here (RFC 5280, section 4.1).
 */
public record TlsIdentity(byte[] privateKey, byte[] certificate) implements Serializable {
  private static final int INTEGER = 0x02;
  private static final int BIT_STRING = 0x03;
  private static final int OID = 0x06;
  private static final int UTF8_STRING = 0x0C;
  private static final int UTC_TIME = 0x17;
  private static final int GENERALIZED_TIME = 0x18;
  private static final int SEQUENCE = 0x30;
  private static final int SET = 0x31;
  private static final byte[] ECDSA_WITH_SHA256 = HexFormat.of().parseHex("2a8648ce3d040302");
  private static final byte[] COMMON_NAME = HexFormat.of().parseHex("550403");

  public static TlsIdentity generate() {
    try {
      KeyPairGenerator generator = KeyPairGenerator.getInstance("EC");
      generator.initialize(256);
      KeyPair keys = generator.generateKeyPair();
      byte[] algorithm = der(SEQUENCE, der(OID, ECDSA_WITH_SHA256));
      byte[] name =
          der(SEQUENCE, der(SET, der(SEQUENCE, der(OID, COMMON_NAME), text(UTF8_STRING, "gang"))));
      // The key lives only as long as its driver, so the dates need not depend on any clock.
      byte[] validity =
          der(SEQUENCE, text(UTC_TIME, "700101000000Z"), text(GENERALIZED_TIME, "99991231235959Z"));
      byte[] serial = der(INTEGER, new byte[] {1});
      byte[] signed =
          der(SEQUENCE, serial, algorithm, name, validity, name, keys.getPublic().getEncoded());
      Signature signature = Signature.getInstance("SHA256withECDSA");
      signature.initSign(keys.getPrivate());
      signature.update(signed);
      return new TlsIdentity(
          keys.getPrivate().getEncoded(),
          der(SEQUENCE, signed, algorithm, der(BIT_STRING, new byte[1], signature.sign())));
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("Cannot make a TLS key: " + e, e);
    }
  }

  public SSLContext context() {
    try {
      Certificate own =
          CertificateFactory.getInstance("X.509")
              .generateCertificate(new ByteArrayInputStream(certificate));
      // The store never leaves memory, and JKS opens without PKCS 12's slow key derivation.
      char[] password = new char[0];
      KeyStore store = KeyStore.getInstance("JKS");
      store.load(null, null);
      PKCS8EncodedKeySpec encoded = new PKCS8EncodedKeySpec(privateKey);
      store.setKeyEntry(
          "gang",
          KeyFactory.getInstance("EC").generatePrivate(encoded),
          password,
          new Certificate[] {own});
      KeyManagerFactory keys =
          KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
      keys.init(store, password);
      TrustManagerFactory trust =
          TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(store);
      SSLContext context = SSLContext.getInstance("TLSv1.3");
      context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
      return context;
    } catch (GeneralSecurityException | IOException e) {
      throw new IllegalStateException("Cannot set up TLS: " + e, e);
    }
  }

  private static byte[] text(int tag, String value) {
    return der(tag, value.getBytes(StandardCharsets.US_ASCII));
  }

  private static byte[] der(int tag, byte[]... parts) {
    int length = Stream.of(parts).mapToInt(part -> part.length).sum();
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    out.write(tag);
    if (length >= 256) {
      out.write(0x82);
      out.write(length >> 8);
    } else if (length >= 128) {
      out.write(0x81);
    }
    out.write(length);
    Stream.of(parts).forEach(out::writeBytes);
    return out.toByteArray();
  }

  @Override
  public String toString() {
    return "TlsIdentity";
  }
}
