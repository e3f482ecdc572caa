import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;

/** Adds the certificates of a PEM file to a JDK's store. keytool would need one start for each. */
class Trust {
    public static void main(String[] paths) throws Exception {
        char[] password = "changeit".toCharArray();
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(new FileInputStream(paths[1]), password);
        CertificateFactory reader = CertificateFactory.getInstance("X.509");
        for (Certificate certificate : reader.generateCertificates(new FileInputStream(paths[0]))) {
            store.setCertificateEntry("devteam-" + store.size(), certificate);
        }
        try (OutputStream file = new FileOutputStream(paths[1])) {
            store.store(file, password);
        }
    }
}
